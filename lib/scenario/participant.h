/* SPDX-License-Identifier: Apache-2.0 */
/* The scenario's part in one node context. After set-up, only that context's worker uses it. */
#pragma once

#include "runtime/runtime.h"
#include "scenario/workloads/agent.h"

struct fw_participant {
	struct fw_context_hooks hooks;
	struct fw_agent *agent;		   /* NULL in a switch */
	struct fw_raw_player *raw_players; /* that play to its ends; or NULL */
	atomic_uint *raw_traces;	   /* how many are playing in the process */
};

/* Hooks itself into the context. It is zeroed, and the caller destroys its agent. */
int fw_participant_init(struct fw_participant *participant, struct fw_context *context,
			const struct fw_plan *plans, atomic_uint *raw_traces,
			struct fw_error *error);

static inline struct fw_participant *
fw_participant_of(const struct fw_context *context)
{
	return FW_CONTAINER(context->hooks, struct fw_participant, hooks);
}

/* NULL if the accelerator is in another process. */
static inline struct fw_agent *
fw_agent_of(const struct fw_runtime *runtime, uint32_t accelerator)
{
	struct fw_context **contexts = runtime->contexts_of[accelerator];

	return contexts == NULL ? NULL : fw_participant_of(contexts[0])->agent;
}
