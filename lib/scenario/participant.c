/* SPDX-License-Identifier: Apache-2.0 */
/* Runs an accelerator's workloads in each poll and across restarts, on its worker. */
#include "scenario/participant.h"

/* An external node's answers have no token, so after a restart the old ones must pass first. */
#define LONGEST_QUIET_TIME (10 * FW_MS)

static fw_time
poll_agent(struct fw_context *context, fw_time now)
{
	struct fw_agent *agent = fw_participant_of(context)->agent;

	if (fw_context_is_halted(context))
		return FW_NEVER;
	return fw_agent_poll(agent) ? now : agent->due;
}

static void
move_agent(struct fw_context *context)
{
	const struct fw_participant *participant = fw_participant_of(context);
	fw_time timeout = 0;

	for (uint32_t index = 0; index < context->end_count; index++)
		timeout = FW_MAX(timeout, context->ends[index].config->timeout);
	context->accelerator->responder.raw_traces = participant->raw_traces;
	fw_agent_move(participant->agent, context->accelerator,
		      fw_pod_has_external(context->pod) ? FW_MIN(timeout, LONGEST_QUIET_TIME) : 0,
		      timeout);
}

int
fw_participant_init(struct fw_participant *participant, struct fw_context *context,
		    const struct fw_plan *plans, atomic_uint *raw_traces, struct fw_error *error)
{
	context->hooks = &participant->hooks;
	participant->raw_traces = raw_traces;
	if (context->accelerator == NULL)
		return 0;
	participant->hooks.after_node = poll_agent;
	participant->hooks.restarted = move_agent;
	context->accelerator->responder.raw_traces = raw_traces;
	participant->agent = fw_agent_create(context->accelerator, plans, error);
	if (participant->agent == NULL)
		return fw_fail_within(error, "%s: %s", context->pod->path, context->config->name);
	return 0;
}
