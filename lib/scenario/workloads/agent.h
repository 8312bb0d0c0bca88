/* SPDX-License-Identifier: Apache-2.0 */
/* Runs an accelerator's tasks on its worker, as the scheduler commands. It answers with events. */
#pragma once

#include "scenario/workloads/task.h"

enum fw_agent_command {
	FW_AGENT_PREPARE, /* a workload; answered by FW_EVENT_PREPARED */
	FW_AGENT_START,	  /* a workload that it sends; answered by FW_EVENT_FINISHED */
	FW_AGENT_STOP,	  /* senders finish as soon as what they have outstanding is answered */
	FW_AGENT_GIVE_UP, /* tasks end where they are, and answer at once */
	FW_AGENT_FORGET,  /* an ID, whose accelerator has left and would start over */
};

struct fw_agent {
	struct fw_observer observer;
	bool checks_reads; /* some task does */
	struct fw_accelerator *accelerator;
	struct fw_membership membership;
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

void fw_agent_command(struct fw_agent *agent, enum fw_agent_command command, uint16_t operand);

/*
 * Goes on with a restarted accelerator, before the old one is destroyed. Senders continue where
 * they were once it has had a link, and no stray answer, for `quiet_time`; or after `link_wait`
 * with none.
 */
void fw_agent_move(struct fw_agent *agent, struct fw_accelerator *accelerator, fw_time quiet_time,
		   fw_time link_wait);

/* Call it after each poll of the accelerator. Returns whether it has more to do at once. */
bool fw_agent_poll(struct fw_agent *agent);
