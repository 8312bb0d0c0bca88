/* SPDX-License-Identifier: Apache-2.0 */
/* A node sends each link's frames through a port, which it calls on its worker. */
#pragma once

#include "base/frame.h"

struct fw_port {
	/*
	 * Takes over one reference. `departs` is when the frame's last bit leaves, at the link's
	 * rate. It never blocks: a frame that cannot be sent is dropped, and replay repairs that.
	 */
	void (*transmit)(struct fw_port *port, struct fw_frame *frame, fw_time departs);
	struct fw_frame_pool *frames;
	uint8_t address[FW_MAC_BYTES];
	bool is_lossless; /* memory, which changes no bit, so its frames may go without CRCs */
	/* The peer reads its frames where they were made. Some are written with non-temporal
	 * stores, so the port makes a store fence before it shows them. */
	bool is_read_in_place;
};
