/* SPDX-License-Identifier: Apache-2.0 */
/* What a run came to, as far as this process saw it. */
#pragma once

#include "runtime/runtime.h"
#include "scenario/workloads/collective.h"
#include "switch/switch.h"

struct fw_workload_result {
	bool ok;
	bool finished; /* false if a stop or trouble cut it short */
	struct fw_tally tally;
	struct fw_collective_summary collective;
	char *error; /* why it failed, where the counts cannot say; or NULL */
};

/* What a sender did. Of one in another process, only what arrived is known. */
struct fw_end_result {
	bool local;
	uint64_t flits; /* of payload */
	uint64_t frames_lost, nic_drops;
	fw_time round_trip;
	enum fw_limit limited_by;
	bool credits_home; /* it holds every credit of its peer's buffers */
};

struct fw_link_result {
	bool local; /* an end of it is here */
	bool up;
	struct fw_link_counters counters; /* of both ends, as are the next two */
	uint64_t dead_frames, port_ignored_frames;
	struct fw_end_result ends[2];
};

struct fw_node_result {
	bool local;
	struct fw_switch_counters switched;
	struct fw_engine_counters engine;
	struct fw_balancer_counters balanced;
	struct fw_accelerator_counters accelerated;
};

struct fw_results {
	const struct fw_pod *pod;
	bool ok;
	char *trouble; /* why the run ended early and who waited for what, in lines; or NULL */
	char *notes;   /* what its traces held that went unused; or NULL */
	fw_time epoch; /* event times count from here */
	fw_time duration;
	struct fw_workload_result *workloads;
	struct fw_link_result *links;
	struct fw_node_result *nodes;
	struct fw_event *events; /* in order of time */
	uint32_t event_count;
	uint64_t events_dropped;
};

/* After fw_runtime_conclude(). They belong to the fabric. */
const struct fw_results *fw_runtime_results(const struct fw_runtime *runtime);

struct fw_unrest {
	uint32_t link;	/* or FW_NONE */
	bool is_unused; /* down or avoided. Otherwise its credits are not all home */
};

/*
 * With the contexts stopped: a link between two nodes of this process that is not at rest, though
 * no fault keeps it down. While a node is stalled, it need only be up.
 */
struct fw_unrest fw_runtime_find_unrest(const struct fw_runtime *runtime);

/* After fw_runtime_conclude(): the memory of an accelerator that lives here. */
const struct fw_memory *fw_runtime_memory(const struct fw_runtime *runtime, uint32_t accelerator);
