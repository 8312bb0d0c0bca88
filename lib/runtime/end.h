/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One end of a link that is in this process: what lies between the link protocol and whatever
 * carries its frames. It delays, impairs and captures frames. After set-up, only the worker of its
 * context uses it.
 */
#pragma once

#include "base/port.h"
#include "pod/pod.h"

struct fw_context;

/* What an operator or a fault has done to a link's cable. */
enum fw_cable_state {
	FW_CABLE_CONNECTED,
	FW_CABLE_UNPLUGGED, /* no frame passes, and both ends lose the signal */
	FW_CABLE_SILENT,    /* no frame passes, but the signal stays */
};

/* The administrative state of a link. It outlasts a restart of its nodes. */
struct fw_link_setting {
	enum fw_cable_state cable;
	bool drained;
	uint8_t halvings; /* of its rate */
};

/* A file that takes both directions of a link. */
struct fw_link_capture {
	struct fw_capture_writer *writer;
	fw_time origin;			    /* the time of day at time zero */
	const struct fw_link_capture *next; /* or NULL */
};

struct fw_end {
	const struct fw_pod_link *config;
	unsigned int side;
	struct fw_context *context;
	struct fw_end *peer;  /* NULL if the far end is in another process, or external */
	struct fw_link *link; /* a restart of the node replaces it */

	/* The driver sets `port.frames`, and may replace `port.address` with its device's. */
	struct fw_port port;
	/* Both are NULL unless the port has frames of its own: see fw_end_use_own_frames(). */
	struct fw_frame_pool *common_frames;
	struct fw_link *borrower; /* the link that may hold some */
	/* Set by the driver: as fw_port.transmit, after the capture. */
	void (*send)(struct fw_end *end, struct fw_frame *frame, fw_time departs);
	void *carrier;		      /* the driver's own */
	uint64_t nic_drops;	      /* frames that the driver or its device had no room for */
	uint64_t port_ignored_frames; /* of other protocols; the driver sets it when it stops */

	struct fw_link_setting setting;
	bool lacks_signal;     /* as the driver says */
	bool cabled;	       /* frames pass `incoming`; otherwise they go straight to the link */
	bool impairs_outgoing; /* an external peer has no cable of ours at its end */
	const struct fw_link_capture *capture; /* or NULL */
	uint64_t dead_frames;		       /* dropped by `setting`, or by a crashed node */
	struct fw_cable incoming, outgoing;
};

/* `seed` is the run's. */
void fw_end_init(struct fw_end *end, struct fw_context *context, uint32_t link, uint64_t seed);
void fw_end_free(struct fw_end *end);

/*
 * Has the link make its frames in `frames`, which only the end's worker may release. The pool that
 * the port had is kept for the cables' copies.
 */
void fw_end_use_own_frames(struct fw_end *end, struct fw_frame_pool *frames);

/*
 * A frame has come, by reference. Takes the reference over. After the last frame of a burst, the
 * driver calls fw_node_end_burst().
 */
void fw_end_receive(struct fw_end *end, struct fw_frame *frame, fw_time now);

/*
 * A frame has come, in memory that is valid only during the call. Any bytes are safe, even if
 * another process changes them meanwhile.
 */
void fw_end_receive_bytes(struct fw_end *end, const uint8_t *bytes, size_t length, fw_time now);

/* A frame that will have left the far end at `departs`. Returns when the context must be polled. */
fw_time fw_end_expect(struct fw_end *end, struct fw_frame *frame, fw_time departs);

/* The port has lost its signal, or has it again. An end starts with a signal. */
void fw_end_signal(struct fw_end *end, bool present, fw_time now);

/* Adds a frame to the end's captures. */
void fw_end_capture(const struct fw_end *end, const uint8_t *bytes, size_t length, fw_time now);

/* Passes on the frames whose time in the cables is up, and returns when the next one's is. */
fw_time fw_end_empty_cables(struct fw_end *end, fw_time now);

/* Call it after a change to `setting`, and when the node has crashed or restarted. */
void fw_end_refresh(struct fw_end *end);

void fw_end_impair(struct fw_end *end, const struct fw_impairment *impairment);
