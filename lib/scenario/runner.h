/* SPDX-License-Identifier: Apache-2.0 */
/* The course of a run: wait for links and peers, let the workloads run, notice a stall, settle. */
#pragma once

#include "base/event.h"
#include "scenario/faults.h"
#include "scenario/schedule.h"

enum fw_phase {
	FW_PHASE_LINKING,   /* until the links of this process are up */
	FW_PHASE_GREETING,  /* until its neighbours' are too */
	FW_PHASE_GATHERING, /* until the accelerators are prepared */
	FW_PHASE_RUNNING,
	FW_PHASE_SETTLING, /* until the last credits and notices are acknowledged */
	FW_PHASE_OVER,
};

enum fw_trouble {
	FW_NO_TROUBLE,
	FW_TROUBLE_MISSING, /* links or peers did not come in time */
	FW_TROUBLE_STALL,
	FW_TROUBLE_PEER_LEFT,
};

struct fw_director {
	struct fw_runtime *runtime;
	const struct fw_runtime_options *options;
	struct fw_agenda agenda;
	struct fw_faults faults;
	enum fw_phase phase;
	enum fw_trouble trouble;
	bool (*up)[2];	    /* by link and side, as at the end of the workloads */
	uint32_t unsettled; /* contexts */

	fw_time wait, patience, link_timeout;
	fw_time created_at;
	fw_time briefed_at; /* every node knows which links are dead from the start */
	/* From which workloads count their times; FW_NEVER until then. Any thread may read it. */
	_Atomic fw_time epoch;
	fw_time ended_at;
	fw_time deadline;     /* of draining after a stop, or of settling */
	bool waits_for_peers; /* after a stop */
	uint64_t progress;
	fw_time progress_at;

	struct fw_fifo log; /* of struct fw_event */
	uint64_t events_dropped;
};

void fw_director_init(struct fw_director *director, struct fw_runtime *runtime,
		      const struct fw_runtime_options *options, const struct fw_plan *plans);
void fw_director_free(struct fw_director *director);

fw_time fw_director_tend(struct fw_director *director, fw_time now);
void fw_director_stop(struct fw_director *director, fw_time now);

/* Adds an event to the report. */
void fw_director_log(struct fw_director *director, const struct fw_event *event);

/* Whether the run waits for this end's link to come up. */
bool fw_director_requires(const struct fw_director *director, const struct fw_end *end);
