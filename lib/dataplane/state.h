/* SPDX-License-Identifier: Apache-2.0 */
/* The inside of a dataplane, which the control thread sets up and the management threads read. */
#pragma once

#include "dataplane/dataplane.h"
#include "dataplane/ports/memif_gate.h"
#include "dataplane/wiring.h"
#include "dataplane/workers/core.h"
#include "dataplane/workers/placement.h"

/* How often ports are asked for their signal, and the supervisor for its wishes. */
#define FW_CHECK_IN_INTERVAL (100 * FW_MS)

struct fw_dataplane {
	const struct fw_pod *pod;
	struct fw_dataplane_options options;
	struct fw_runtime *runtime;
	struct fw_clock clock;
	fw_time origin;

	struct fw_placement placement;
	struct fw_core *cores; /* by worker */
	uint32_t core_count;
	struct fw_doorbell control; /* wakes the control thread */

	struct fw_numa numa;			       /* all zero if it is embedded */
	struct fw_frame_pool *frames[FW_MOST_DOMAINS]; /* NULL for a domain that has no end */
	bool has_heap_frames;			       /* DPDK was not started */
	struct fw_wiring wiring;
	struct fw_memif_gate memif_gate;
	struct fw_rendezvous rendezvous;
	struct fw_fifo claims; /* of nodes, and of ends on devices */
	struct fw_pipe **pipes;
	struct fw_shared_end *shared_ends;
	uint32_t pipe_count, shared_end_count; /* that are open */
};
