/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Makes DPDK's memif ports safe to poll, and connects them again when a peer comes back.
 *
 * When a peer leaves, the driver unmaps the rings from DPDK's interrupt thread, even in the middle
 * of a burst. So that thread is kept in a callback of ours, and is let out for one round of its
 * events every few milliseconds, holding each port's `gate`. A core holds `gate` for a burst, and
 * makes one only while the port has a signal.
 */
#pragma once

#include <semaphore.h>

#include "dataplane/ports/device.h"

/* All zero at first. */
struct fw_memif_gate {
	struct fw_device **ports;
	uint32_t count;
	bool has_thread, holds_ports;
	atomic_bool stopping;
	sem_t caught; /* the interrupt thread is in the callback, and stays */
	sem_t opened;
};

/*
 * For the memif ports among `devices`, which must outlive it. Call it before they are opened: no
 * peer is answered until fw_memif_gate_open(). Only one in a process may have ports.
 */
int fw_memif_gate_init(struct fw_memif_gate *gate, struct fw_device **devices, uint32_t count,
		       struct fw_error *error);

/* The ports are ready. */
void fw_memif_gate_open(struct fw_memif_gate *gate);

/*
 * Stops the interrupt thread for good, since the driver leaves callbacks behind on the memory of a
 * closed port.
 */
void fw_memif_gate_free(struct fw_memif_gate *gate);
