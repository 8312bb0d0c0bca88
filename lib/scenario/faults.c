/* SPDX-License-Identifier: Apache-2.0 */
#include "scenario/faults.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "runtime/local_runtime.h"

#define LONGEST_BRIEFING (100 * FW_MS)

static const enum fw_event_kind event_of_action[] = {
	[FW_ACTION_CRASH] = FW_EVENT_CRASH,	  [FW_ACTION_DOWN] = FW_EVENT_UNPLUGGED,
	[FW_ACTION_SILENCE] = FW_EVENT_SILENCED,  [FW_ACTION_UP] = FW_EVENT_REPAIRED,
	[FW_ACTION_DRAIN] = FW_EVENT_DRAINED,	  [FW_ACTION_RESTORE] = FW_EVENT_RESTORED,
	[FW_ACTION_FOLD] = FW_EVENT_FOLDED,	  [FW_ACTION_IMPAIR] = FW_EVENT_IMPAIRED,
	[FW_ACTION_RESTART] = FW_EVENT_RESTARTED, [FW_ACTION_STALL] = FW_EVENT_STALLED,
	[FW_ACTION_REKEY] = FW_EVENT_REKEYED,
};

static void
order_ends(const struct fw_director *director, uint32_t link, struct fw_order order)
{
	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_end *end = director->runtime->ends[link][side];

		if (end != NULL) {
			order.port = end->link->ports[side];
			fw_context_post(end->context, order);
		}
	}
}

static void
order_cores(const struct fw_director *director, uint32_t node, enum fw_order_kind kind)
{
	struct fw_context *const *contexts =
		fw_local_runtime(director->runtime)->lives.contexts[node];

	for (uint32_t core = 0; contexts != NULL && core < contexts[0]->config->cores; core++)
		fw_context_order(contexts[core], kind, 0, 0);
}

/* A link is in service only while neither it nor a node of it is drained. */
static void
order_service(const struct fw_director *director, uint32_t link)
{
	const struct fw_faults *faults = &director->faults;
	const uint32_t *nodes = director->runtime->pod->links[link].nodes;
	const bool drained = faults->link_drained[link] || faults->node_drained[nodes[0]] ||
			     faults->node_drained[nodes[1]];

	order_ends(director, link,
		   (struct fw_order){.kind = FW_ORDER_LINK_FAULT,
				     .value = drained ? FW_ACTION_DRAIN : FW_ACTION_RESTORE});
}

static void
strike_link(struct fw_director *director, const struct fw_pod_fault *fault)
{
	struct fw_order order = {.kind = FW_ORDER_LINK_FAULT, .value = fault->action};

	if (fault->action == FW_ACTION_DRAIN || fault->action == FW_ACTION_RESTORE) {
		director->faults.link_drained[fault->link] = fault->action == FW_ACTION_DRAIN;
		order_service(director, fault->link);
		return;
	}
	if (fault->action == FW_ACTION_FOLD)
		order = (struct fw_order){.kind = FW_ORDER_FOLD, .value = fault->factor};
	else if (fault->action == FW_ACTION_IMPAIR)
		order = (struct fw_order){.kind = FW_ORDER_IMPAIR, .impairment = fault->impairment};
	else
		director->faults.dead[fault->link] = fw_fault_kills_link(fault);
	order_ends(director, fault->link, order);
}

static bool
will_return(const struct fw_director *director, uint32_t node)
{
	const struct fw_pod *pod = director->runtime->pod;

	for (uint32_t index = director->faults.done; index < pod->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->faults[index];

		if (fault->node == node &&
		    (fault->action == FW_ACTION_RESTART ||
		     (fault->action == FW_ACTION_RESTORE && !director->faults.crashed[node])))
			return director->epoch + fault->at < director->deadline;
	}
	return false;
}

/* The workloads wait for an accelerator that will come back, and go on without any other. */
static void
review_node(struct fw_director *director, uint32_t node, fw_time now)
{
	struct fw_faults *faults = &director->faults;
	const bool halted = faults->crashed[node] || faults->stalled[node];

	faults->awaited_count -= faults->awaited[node];
	faults->awaited[node] = halted && will_return(director, node);
	faults->awaited_count += faults->awaited[node];
	if (halted && !faults->awaited[node] && node < director->runtime->pod->accelerator_count) {
		fw_agenda_give_up(&director->agenda, node, now);
		order_cores(director, node, FW_ORDER_GIVE_UP);
	}
}

static void
crash(struct fw_director *director, uint32_t node, fw_time now)
{
	const struct fw_pod *pod = director->runtime->pod;
	const struct fw_index_list *links = &pod->nodes[node].links;

	director->faults.crashed[node] = true;
	order_cores(director, node, FW_ORDER_CRASH);
	for (uint32_t port = 0; port < links->count; port++) {
		const uint32_t link = links->items[port];
		const struct fw_end *end =
			director->runtime->ends[link][fw_link_side(&pod->links[link], node)];

		/* An end in this process has yet to notice, and to report it. */
		if (end != NULL && end->peer == NULL) {
			fw_peers_link_changed(director->agenda.peers, end, false, now);
			director->up[link][end->side] = false;
		}
	}
}

static void
drain_node(struct fw_director *director, uint32_t node, bool drained)
{
	const struct fw_index_list *links = &director->runtime->pod->nodes[node].links;

	director->faults.node_drained[node] = drained;
	for (uint32_t port = 0; port < links->count; port++)
		order_service(director, links->items[port]);
}

static int
strike_node(struct fw_director *director, const struct fw_pod_fault *fault, fw_time now,
	    struct fw_error *error)
{
	struct fw_faults *faults = &director->faults;
	const uint32_t node = fault->node;
	int result = 0;

	if (fault->action == FW_ACTION_CRASH) {
		crash(director, node, now);
	} else if (fault->action == FW_ACTION_STALL) {
		faults->stalled[node] = true;
		order_cores(director, node, FW_ORDER_STALL);
	} else if (fault->action == FW_ACTION_RESTART) {
		result = fw_lives_restart(fw_local_runtime(director->runtime), node, error);
		if (result == 0) {
			faults->crashed[node] = faults->stalled[node] = false;
			fw_convergence_forget(&faults->convergence, node);
		}
	} else {
		drain_node(director, node, fault->action == FW_ACTION_DRAIN);
		if (fault->action == FW_ACTION_RESTORE) {
			faults->stalled[node] = false;
			order_cores(director, node, FW_ORDER_END_STALL);
		}
	}
	review_node(director, node, now);
	return result;
}

static bool
is_gone_for_good(const struct fw_director *director)
{
	const struct fw_runtime *runtime = director->runtime;

	for (uint32_t index = 0; index < runtime->context_count; index++) {
		const uint32_t node = runtime->contexts[index]->config - runtime->pod->nodes;

		if (!director->faults.crashed[node] || director->faults.awaited[node])
			return false;
	}
	return !director->options->serve;
}

/* News takes new ways. None will come of an accelerator that is cut off for good. */
static void
survey(struct fw_director *director, fw_time now)
{
	const struct fw_pod *pod = director->runtime->pod;
	struct fw_faults *faults = &director->faults;
	struct fw_agenda *agenda = &director->agenda;

	for (uint32_t link = 0; link < pod->link_count; link++)
		faults->severed[link] = faults->dead[link] ||
					faults->crashed[pod->links[link].nodes[0]] ||
					faults->crashed[pod->links[link].nodes[1]];
	fw_convergence_survey(&faults->convergence, faults->dead, faults->crashed);
	fw_peers_avoid(agenda->peers, faults->severed, now);
	/* A process whose nodes have all crashed cannot judge what the others achieve. */
	if (is_gone_for_good(director)) {
		fw_director_stop(director, now);
		return;
	}
	for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++) {
		if (faults->repairs == 0 && !faults->by_hand &&
		    fw_peers_is_cut_off(agenda->peers, accelerator))
			fw_agenda_give_up(agenda, accelerator, now);
	}
}

void
fw_faults_init(struct fw_director *director)
{
	const struct fw_pod *pod = director->runtime->pod;
	struct fw_faults *faults = &director->faults;

	faults->dead = fw_calloc(pod->link_count, sizeof(*faults->dead));
	faults->severed = fw_calloc(pod->link_count, sizeof(*faults->severed));
	faults->link_drained = fw_calloc(pod->link_count, sizeof(*faults->link_drained));
	faults->crashed = fw_calloc(pod->node_count, sizeof(*faults->crashed));
	faults->stalled = fw_calloc(pod->node_count, sizeof(*faults->stalled));
	faults->node_drained = fw_calloc(pod->node_count, sizeof(*faults->node_drained));
	faults->awaited = fw_calloc(pod->node_count, sizeof(*faults->awaited));
	fw_convergence_init(&faults->convergence, director->runtime);
	for (uint32_t index = 0; index < pod->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->faults[index];

		faults->repairs += fw_fault_mends(fault);
		if (fault->at == 0 && (fw_fault_kills_link(fault) || fault->action == FW_ACTION_UP))
			strike_link(director, fault);
	}
	survey(director, 0);
}

void
fw_faults_free(struct fw_faults *faults)
{
	fw_convergence_free(&faults->convergence);
	free(faults->dead);
	free(faults->severed);
	free(faults->link_drained);
	free(faults->crashed);
	free(faults->stalled);
	free(faults->node_drained);
	free(faults->awaited);
}

fw_time
fw_faults_briefing_time(const struct fw_director *director)
{
	for (uint32_t link = 0; link < director->runtime->pod->link_count; link++) {
		if (director->faults.dead[link])
			return FW_MIN(director->link_timeout, LONGEST_BRIEFING) +
			       director->runtime->pod->longest_delay;
	}
	return 0;
}

static int
strike(struct fw_director *director, const struct fw_pod_fault *fault, fw_time now,
       struct fw_error *error)
{
	struct fw_event event = {
		.at = now,
		.kind = event_of_action[fault->action],
		.node = fault->node,
		.link = fault->link,
	};
	int result = 0;

	if (fault->link != FW_NONE) {
		strike_link(director, fault);
	} else if (fault->node != FW_NONE) {
		result = strike_node(director, fault, now, error);
	} else {
		result = fw_lives_rekey(fw_local_runtime(director->runtime), fault, error);
		snprintf(event.cause, sizeof(event.cause), "vpod %s",
			 director->runtime->pod->vpods[fault->vpod].name);
	}
	if (fault->action == FW_ACTION_FOLD)
		snprintf(event.cause, sizeof(event.cause), "to 1/%u of its rate", fault->factor);
	if (result == 0)
		fw_director_log(director, &event);
	return result;
}

/* It has never been up, so its ends have nothing to report, and the switches know already. */
static void
report_stillborn(struct fw_director *director, uint32_t link, fw_time now)
{
	struct fw_event event = {
		.at = now, .kind = FW_EVENT_LINK_DOWN, .node = FW_NONE, .link = link};

	fw_director_log(director, &event);
	if (fw_convergence_is_reached(&director->faults.convergence, link, true, &event)) {
		event.at = now;
		fw_director_log(director, &event);
	}
}

static void
inject(struct fw_director *director, const struct fw_pod_fault *fault, fw_time now)
{
	struct fw_faults *faults = &director->faults;
	struct fw_error error;

	if (fw_fault_mends(fault)) {
		faults->repairs--;
		faults->mended_at = now;
	}
	if (strike(director, fault, now, &error) < 0 && faults->failure.text[0] == '\0')
		fw_fail(&faults->failure, "the fault at %s could not be carried out: %s",
			fw_time_text(fault->at).text, error.text);
	if (fault->at == 0 && fw_fault_kills_link(fault))
		report_stillborn(director, fault->link, now);
}

fw_time
fw_faults_inject(struct fw_director *director, fw_time now)
{
	const struct fw_pod *pod = director->runtime->pod;
	struct fw_faults *faults = &director->faults;
	const uint32_t done_before = faults->done;

	while (faults->done < pod->fault_count &&
	       director->epoch + pod->faults[faults->done].at <= now)
		inject(director, &pod->faults[faults->done++], now);
	if (faults->done != done_before)
		survey(director, now);
	return faults->done < pod->fault_count ? director->epoch + pod->faults[faults->done].at
					       : FW_NEVER;
}

int
fw_faults_apply(struct fw_director *director, const struct fw_pod_fault *fault, fw_time now,
		struct fw_error *error)
{
	if (strike(director, fault, now, error) < 0)
		return -1;
	director->faults.by_hand |= fw_fault_kills_link(fault);
	survey(director, now);
	return 0;
}

void
fw_faults_heed_deadline(struct fw_director *director, fw_time now)
{
	for (uint32_t node = 0; node < director->runtime->pod->node_count; node++) {
		if (director->faults.awaited[node])
			review_node(director, node, now);
	}
}
