/* SPDX-License-Identifier: Apache-2.0 */
/* Runs an accelerator's tasks, on its thread, as the director orders. It answers with events. */
#pragma once

#include "scenario/workloads/task.h"

struct fw_target;

struct fw_agent {
	struct fw_observer observer;
	struct fw_accelerator *accelerator;
	struct fw_membership membership;
	struct fw_target *target;   /* takes multicasts, even if no task here is a member */
	struct fw_auditor *auditor; /* or NULL */
	uint32_t workload_count;
	struct fw_task **tasks; /* by workload; NULL where it has no part */
	struct fw_task **busy;	/* preparing or sending */
	uint32_t busy_count;
	struct fw_task **checking; /* the one that last claimed a request is first */
	uint32_t checking_count;
	fw_time due; /* after a poll: when a task that waits for a time needs the next */
	/* After a restart: tasks wait until `resume_at`, and for a link until `resume_by`. */
	bool paused;
	fw_time quiet_time, resume_at, resume_by;
	uint64_t strays_seen;
};

/* `plans` has one for each workload of the pod, and outlives the agent. */
struct fw_agent *fw_agent_create(struct fw_accelerator *accelerator, const struct fw_plan *plans,
				 struct fw_error *error);
void fw_agent_destroy(struct fw_agent *agent);

/* Before the run. The auditor outlives it. */
void fw_agent_audit(struct fw_agent *agent, struct fw_auditor *auditor);

/* Answered by FW_EVENT_PREPARED. */
void fw_agent_prepare(struct fw_agent *agent, uint32_t workload);

/* For a prepared sender. Answered by FW_EVENT_FINISHED. */
void fw_agent_start(struct fw_agent *agent, uint32_t workload);

/* Senders finish as soon as what they have outstanding is answered. */
void fw_agent_stop(struct fw_agent *agent);

/* Its tasks end where they are, and answer their orders at once. It takes no more. */
void fw_agent_give_up(struct fw_agent *agent);

/*
 * Goes on with a restarted accelerator, before the old one is destroyed. Senders continue where
 * they were once it has had a link, and no stray answer, for `quiet_time`; or after `link_wait`
 * with none.
 */
void fw_agent_move(struct fw_agent *agent, struct fw_accelerator *accelerator, fw_time quiet_time,
		   fw_time link_wait);

/* The accelerator with this ID has left the pod. If it comes back, it starts over. */
void fw_agent_forget(struct fw_agent *agent, uint16_t id);

/* Call it after each poll of the accelerator. Returns whether it has more to do at once. */
bool fw_agent_poll(struct fw_agent *agent);
