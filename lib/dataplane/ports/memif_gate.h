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

#include "dataplane/ports/device.h"

struct fw_memif_gate;

/*
 * For the memif ports among `devices`, which must outlive it. Call it before they are opened: no
 * peer is answered until fw_memif_gate_open(). Only once in a process.
 */
struct fw_memif_gate *fw_memif_gate_create(struct fw_device **devices, uint32_t count,
					   struct fw_error *error);

/* The ports are ready. NULL is allowed. */
void fw_memif_gate_open(struct fw_memif_gate *gate);

/*
 * Stops the interrupt thread for good, since the driver leaves callbacks behind on the memory of a
 * closed port. NULL is allowed.
 */
void fw_memif_gate_destroy(struct fw_memif_gate *gate);
