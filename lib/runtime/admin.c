/* SPDX-License-Identifier: Apache-2.0 */
/* Records each change under the runtime's lock, and has the workers that it concerns apply it. */
#include "runtime/admin.h"

#include <stdio.h>

void
fw_admin_log(struct fw_runtime *runtime, enum fw_event_kind kind, uint32_t node, uint32_t link,
	     const char *cause)
{
	struct fw_event event = {.at = runtime->now, .kind = kind, .node = node, .link = link};

	snprintf(event.cause, sizeof(event.cause), "%s", cause);
	fw_event_log_add(&runtime->log, &event);
}

static void
call_ends(const struct fw_runtime *runtime, uint32_t link, struct fw_rpc rpc)
{
	for (unsigned int side = 0; side < 2; side++) {
		if ((rpc.end = runtime->ends[link][side]) != NULL)
			fw_context_call(rpc.end->context, rpc);
	}
}

static void
apply_setting(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	rpc->end->setting = rpc->setting;
	fw_end_refresh(rpc->end);
}

bool
fw_admin_is_drained(const struct fw_runtime *runtime, uint32_t link)
{
	const uint32_t *nodes = runtime->pod->links[link].nodes;

	return runtime->links[link].setting.drained || runtime->drained[nodes[0]] ||
	       runtime->drained[nodes[1]];
}

static void
send_setting(const struct fw_runtime *runtime, uint32_t link)
{
	struct fw_rpc rpc = {apply_setting, .setting = runtime->links[link].setting};

	rpc.setting.drained = fw_admin_is_drained(runtime, link);
	call_ends(runtime, link, rpc);
}

void
fw_admin_preset_cable(struct fw_runtime *runtime, uint32_t link, enum fw_cable_state cable)
{
	runtime->links[link].setting.cable = cable;
	runtime->topology_version++;
	send_setting(runtime, link);
}

void
fw_admin_set_cable(struct fw_runtime *runtime, uint32_t link, enum fw_cable_state cable)
{
	static const enum fw_event_kind events[] = {
		[FW_CABLE_CONNECTED] = FW_EVENT_REPAIRED,
		[FW_CABLE_UNPLUGGED] = FW_EVENT_UNPLUGGED,
		[FW_CABLE_SILENT] = FW_EVENT_SILENCED,
	};

	fw_admin_preset_cable(runtime, link, cable);
	fw_admin_log(runtime, events[cable], FW_NONE, link, "");
}

void
fw_admin_drain_link(struct fw_runtime *runtime, uint32_t link, bool drained)
{
	runtime->links[link].setting.drained = drained;
	send_setting(runtime, link);
	fw_admin_log(runtime, drained ? FW_EVENT_DRAINED : FW_EVENT_RESTORED, FW_NONE, link, "");
}

static struct fw_stall *
stall_of(const struct fw_node *node)
{
	return &FW_CONTAINER(node->events, struct fw_context, sink)->stall;
}

static void
hold(struct fw_node *node, struct fw_txn_list *burst)
{
	FW_TXN_FOREACH(txn, burst)
		fw_txn_append(&stall_of(node)->held, txn);
}

/* A link's restart ends what came by it: an engine would take late answers for new ones. */
static void
link_changed(struct fw_node *node, struct fw_link *link)
{
	struct fw_stall *stall = stall_of(node);
	struct fw_txn_list held = stall->held;

	stall->held = (struct fw_txn_list){0};
	FW_TXN_FOREACH(txn, &held)
		fw_txn_append(!link->up && txn->credit.port == link->number ? &stall->stale
									    : &stall->held,
			      txn);
	stall->healthy_ops->link_changed(node, link);
}

/* Its links go on, but what they deliver is held, and keeps its buffers and so its credits. */
static void
begin_stall(struct fw_context *context, FW_UNUSED const struct fw_rpc *rpc)
{
	struct fw_stall *stall = &context->stall;

	if (stall->healthy_ops != NULL)
		return;
	stall->healthy_ops = context->node->ops;
	stall->ops = *stall->healthy_ops;
	stall->ops.deliver = hold;
	stall->ops.link_changed = link_changed;
	stall->ops.feed = NULL;
	stall->ops.poll = fw_node_service;
	context->node->ops = &stall->ops;
}

static void
end_stall(struct fw_context *context, FW_UNUSED const struct fw_rpc *rpc)
{
	struct fw_stall stall = context->stall;

	if (stall.healthy_ops == NULL || context->crashed)
		return;
	context->stall = (struct fw_stall){0};
	context->node->ops = stall.healthy_ops;
	fw_node_release_all(context->node, &stall.stale);
	/* A switch relies on all of a burst having come by one link. */
	while (stall.held.head != NULL) {
		const uint16_t port = stall.held.head->credit.port;
		struct fw_txn_list burst = {0};

		while (stall.held.head != NULL && stall.held.head->credit.port == port)
			fw_txn_append(&burst, fw_txn_pop(&stall.held));
		context->node->ops->deliver(context->node, &burst);
	}
}

void
fw_admin_drain_node(struct fw_runtime *runtime, uint32_t node, bool drained)
{
	const struct fw_index_list *links = &runtime->pod->nodes[node].links;

	runtime->drained[node] = drained;
	for (uint32_t port = 0; port < links->count; port++)
		send_setting(runtime, links->items[port]);
	if (!drained && runtime->stalled[node]) {
		runtime->stalled[node] = false;
		runtime->topology_version++;
		fw_runtime_call_node(runtime, node, (struct fw_rpc){.run = end_stall});
	}
	fw_admin_log(runtime, drained ? FW_EVENT_DRAINED : FW_EVENT_RESTORED, node, FW_NONE, "");
}

void
fw_admin_fold_link(struct fw_runtime *runtime, uint32_t link, uint32_t factor)
{
	char cause[32];

	runtime->links[link].setting.halvings = __builtin_ctz(factor);
	send_setting(runtime, link);
	snprintf(cause, sizeof(cause), "to 1/%u of its rate", factor);
	fw_admin_log(runtime, FW_EVENT_FOLDED, FW_NONE, link, cause);
}

static void
impair(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	fw_end_impair(rpc->end, &rpc->impairment);
}

void
fw_admin_impair_link(struct fw_runtime *runtime, uint32_t link,
		     const struct fw_impairment *impairment)
{
	call_ends(runtime, link, (struct fw_rpc){impair, .impairment = *impairment});
	fw_admin_log(runtime, FW_EVENT_IMPAIRED, FW_NONE, link, "");
}

static void
crash(struct fw_context *context, FW_UNUSED const struct fw_rpc *rpc)
{
	context->crashed = true;
	for (uint32_t index = 0; index < context->end_count; index++)
		fw_end_refresh(&context->ends[index]);
}

void
fw_admin_crash_node(struct fw_runtime *runtime, uint32_t node)
{
	const struct fw_pod *pod = runtime->pod;
	const struct fw_index_list *links = &pod->nodes[node].links;

	runtime->crashed[node] = true;
	runtime->topology_version++;
	fw_runtime_call_node(runtime, node, (struct fw_rpc){.run = crash});
	for (uint32_t port = 0; port < links->count; port++) {
		const uint32_t link = links->items[port];
		struct fw_end *end = runtime->ends[link][fw_link_side(&pod->links[link], node)];

		/* A far end in this process will notice by itself, and report it. */
		if (end != NULL && end->peer == NULL) {
			fw_peers_link_changed(&runtime->peers, end, false, runtime->now);
			runtime->links[link].up[end->side] = false;
		}
	}
	fw_admin_log(runtime, FW_EVENT_CRASH, node, FW_NONE, "");
}

void
fw_admin_stall_node(struct fw_runtime *runtime, uint32_t node)
{
	runtime->stalled[node] = true;
	runtime->topology_version++;
	fw_runtime_call_node(runtime, node, (struct fw_rpc){.run = begin_stall});
	fw_admin_log(runtime, FW_EVENT_STALLED, node, FW_NONE, "");
}

int
fw_admin_restart_node(struct fw_runtime *runtime, uint32_t node, struct fw_error *error)
{
	if (runtime->contexts_of[node] != NULL &&
	    fw_instances_restart(&runtime->instances, node, error) < 0)
		return -1;
	runtime->crashed[node] = runtime->stalled[node] = false;
	runtime->topology_version++;
	fw_convergence_forget(&runtime->convergence, node);
	fw_admin_log(runtime, FW_EVENT_RESTARTED, node, FW_NONE, "");
	return 0;
}

int
fw_admin_rekey(struct fw_runtime *runtime, const struct fw_rekey *rekey, struct fw_error *error)
{
	char cause[FW_MAX_NAME + 8];

	if (fw_instances_rekey(&runtime->instances, rekey, error) < 0)
		return -1;
	snprintf(cause, sizeof(cause), "vpod %s", runtime->pod->vpods[rekey->vpod].name);
	fw_admin_log(runtime, FW_EVENT_REKEYED, FW_NONE, FW_NONE, cause);
	return 0;
}

void
fw_admin_survey(struct fw_runtime *runtime)
{
	const struct fw_pod *pod = runtime->pod;

	if (runtime->surveyed_version == runtime->topology_version)
		return;
	runtime->surveyed_version = runtime->topology_version;
	for (uint32_t link = 0; link < pod->link_count; link++)
		runtime->severed[link] = runtime->links[link].setting.cable != FW_CABLE_CONNECTED ||
					 runtime->crashed[pod->links[link].nodes[0]] ||
					 runtime->crashed[pod->links[link].nodes[1]];
	fw_convergence_survey(&runtime->convergence, runtime->severed, runtime->crashed);
	fw_peers_reroute(&runtime->peers, runtime->severed, runtime->now);
}
