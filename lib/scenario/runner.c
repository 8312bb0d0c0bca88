/* SPDX-License-Identifier: Apache-2.0 */
#include "scenario/runner.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/local_context.h"

#define EVENT_BURST 16
#define MOST_EVENTS_LOGGED 10000
#define LONGEST_DRAIN (2 * FW_SECOND)
#define FULL_MAILBOX_RETRY FW_US
/* Where no process can be late, links come up within a few of their timeouts or not at all. */
#define TIMEOUTS_TO_COME_UP 100

void
fw_director_init(struct fw_director *director, struct fw_runtime *runtime,
		 const struct fw_runtime_options *options, const struct fw_plan *plans)
{
	const struct fw_pod *pod = runtime->pod;

	*director = (struct fw_director){
		.runtime = runtime,
		.options = options,
		.up = fw_calloc(pod->link_count, sizeof(*director->up)),
		.created_at = FW_NEVER,
		.epoch = FW_NEVER,
		.deadline = FW_NEVER,
		.log = FW_FIFO_OF(struct fw_event),
	};
	fw_agenda_init(&director->agenda, runtime, plans);
	fw_faults_init(director);
	director->link_timeout = fw_longest_link_timeout(pod);
	/* Long enough for every time-out to have had its turn. */
	for (uint32_t workload = 0; workload < pod->workload_count; workload++)
		director->patience = FW_MAX(director->patience, pod->workloads[workload].timeout);
	director->patience += pod->lifetime + pod->lifetime / 4 + pod->outage;
	director->wait =
		options->isolated ? TIMEOUTS_TO_COME_UP * director->link_timeout : options->wait;
}

void
fw_director_free(struct fw_director *director)
{
	fw_faults_free(&director->faults);
	fw_agenda_free(&director->agenda);
	fw_fifo_free(&director->log);
	free(director->up);
}

bool
fw_director_requires(const struct fw_director *director, const struct fw_end *end)
{
	enum fw_node_kind far = director->runtime->pod->nodes[end->link->nodes[!end->side]].kind;

	if ((far == FW_NODE_EXTERNAL && director->options->isolated) ||
	    director->faults.dead[end->link - director->runtime->pod->links])
		return false;
	/* A serving switch starts without its accelerators. */
	return !director->options->serve || end->peer != NULL || far == FW_NODE_SWITCH ||
	       end->context->config->kind != FW_NODE_SWITCH;
}

void
fw_director_log(struct fw_director *director, const struct fw_event *event)
{
	if (director->runtime->attendant != NULL)
		director->runtime->attendant->hear(director->runtime->attendant, event);
	if (director->log.count < MOST_EVENTS_LOGGED)
		*(struct fw_event *)fw_fifo_push(&director->log) = *event;
	else
		director->events_dropped++;
}

/* Once the work is done, peers take their links with them, and that is no news. */
static bool
is_winding_up(const struct fw_director *director)
{
	return director->phase >= FW_PHASE_SETTLING ||
	       (!director->options->serve && director->agenda.unfinished == 0 &&
		director->runtime->pod->workload_count > 0);
}

static void
note_link(struct fw_director *director, const struct fw_end *end, const struct fw_event *event)
{
	const bool up = event->kind == FW_EVENT_LINK_UP;
	bool *ends = director->up[event->link];
	/* A link is up when both ends are, and is reported once. */
	bool is_news = end->peer == NULL || ends[!end->side];

	if (!up && event->value)
		fw_peers_link_fell_silent(director->agenda.peers, end, event->at);
	else
		fw_peers_link_changed(director->agenda.peers, end, up, event->at);
	if (is_winding_up(director))
		return;
	ends[end->side] = up;
	if (is_news && (!up || director->phase == FW_PHASE_RUNNING))
		fw_director_log(director, event);
}

static void
note_steering(struct fw_director *director, const struct fw_context *context,
	      const struct fw_event *event)
{
	struct fw_event converged;

	if (fw_convergence_note(&director->faults.convergence, context, event, &converged) &&
	    director->phase == FW_PHASE_RUNNING && !is_winding_up(director) &&
	    /* A link that comes into use before anything has happened was only slow to start. */
	    (converged.value || director->log.count > 0))
		fw_director_log(director, &converged);
}

static void
handle_event(struct fw_director *director, const struct fw_event *event, fw_time now)
{
	const struct fw_runtime *runtime = director->runtime;
	const struct fw_end *end;

	if (event->kind == FW_EVENT_QUIET) {
		director->unsettled--;
		return;
	}
	if (event->kind == FW_EVENT_PREPARED || event->kind == FW_EVENT_FINISHED) {
		fw_agenda_note(&director->agenda, event->node, event->value,
			       event->kind == FW_EVENT_PREPARED ? FW_PREPARED : FW_FINISHED, now);
		return;
	}
	if (event->link == FW_NONE) {
		fw_director_log(director, event);
		return;
	}
	end = runtime->ends[event->link]
			   [fw_link_side(&runtime->pod->links[event->link], event->node)];
	if (event->kind == FW_EVENT_NOTICE)
		fw_peers_hear(director->agenda.peers, end, event->value, now);
	else if (event->kind == FW_EVENT_LINK_DEAD)
		fw_peers_link_changed(director->agenda.peers, end, false, now);
	else if (event->kind == FW_EVENT_LINK_UP || event->kind == FW_EVENT_LINK_DOWN)
		note_link(director, end, event);
	else
		fw_director_log(director, event);
}

static void
read_events(struct fw_director *director, fw_time now)
{
	struct fw_event events[EVENT_BURST];

	for (uint32_t index = 0; index < director->runtime->context_count; index++) {
		struct fw_mailbox *mailbox =
			&fw_local_context(director->runtime->contexts[index])->events;

		for (uint32_t count; (count = fw_mailbox_take(mailbox, events, EVENT_BURST)) > 0;) {
			for (uint32_t event = 0; event < count; event++) {
				if (events[event].kind == FW_EVENT_STEERED)
					note_steering(director, director->runtime->contexts[index],
						      &events[event]);
				else
					handle_event(director, &events[event], now);
			}
		}
	}
}

/* Returns whether some orders still wait for room. */
static bool
flush_orders(const struct fw_director *director)
{
	bool left_over = false;

	for (uint32_t index = 0; index < director->runtime->context_count; index++) {
		struct fw_context *context = director->runtime->contexts[index];
		struct fw_mailbox *orders = &fw_local_context(context)->orders;

		if (fw_mailbox_has_backlog(orders) && fw_mailbox_flush(orders) > 0)
			context->wake(context);
		left_over |= fw_mailbox_has_backlog(orders);
	}
	return left_over;
}

static bool
links_are_ready(const struct fw_director *director, bool with_neighbours)
{
	const struct fw_runtime *runtime = director->runtime;

	if (fw_peers_are_under_way(director->agenda.peers))
		return true;
	for (uint32_t link = 0; link < runtime->pod->link_count; link++) {
		for (unsigned int side = 0; side < 2; side++) {
			const struct fw_end *end = runtime->ends[link][side];

			if (end != NULL && fw_director_requires(director, end) &&
			    (!director->up[link][side] ||
			     (with_neighbours &&
			      !fw_peers_heard_linked(director->agenda.peers, end))))
				return false;
		}
	}
	return true;
}

static void
settle(struct fw_director *director, enum fw_trouble trouble, fw_time now)
{
	const struct fw_runtime *runtime = director->runtime;

	director->trouble = trouble;
	director->ended_at = now;
	/* After trouble the contexts stay as they are, to show who waits for what. */
	director->phase = trouble == FW_NO_TROUBLE ? FW_PHASE_SETTLING : FW_PHASE_OVER;
	director->deadline = now + 2 * director->link_timeout;
	director->unsettled = runtime->context_count;
	fw_peers_leave(director->agenda.peers);
	for (uint32_t index = 0; index < runtime->context_count; index++)
		fw_context_order(runtime->contexts[index], FW_ORDER_REPORT_QUIET, 0, 0);
}

static void
stop_senders(struct fw_director *director, bool wait_for_peers, fw_time now)
{
	fw_agenda_stop(&director->agenda, now);
	director->waits_for_peers = wait_for_peers;
	director->deadline = FW_MIN(director->deadline,
				    now + (wait_for_peers ? director->patience : LONGEST_DRAIN));
	fw_faults_heed_deadline(director, now);
}

void
fw_director_stop(struct fw_director *director, fw_time now)
{
	if (director->phase < FW_PHASE_SETTLING)
		stop_senders(director, false, now);
	director->runtime->wake(director->runtime);
}

static fw_time
gather(struct fw_director *director, fw_time now)
{
	const struct fw_runtime_options *options = director->options;
	const fw_time give_up_at = director->created_at + director->wait;

	if (director->phase == FW_PHASE_LINKING && links_are_ready(director, false)) {
		fw_peers_say_linked(director->agenda.peers);
		director->phase = FW_PHASE_GREETING;
	}
	if (director->phase == FW_PHASE_GREETING && links_are_ready(director, true)) {
		fw_peers_open(director->agenda.peers);
		director->phase = FW_PHASE_GATHERING;
		director->briefed_at = now + fw_faults_briefing_time(director);
	}
	if (director->phase == FW_PHASE_GATHERING && now < director->briefed_at)
		return director->briefed_at;
	if (director->phase == FW_PHASE_GATHERING &&
	    (options->serve || fw_agenda_is_prepared(&director->agenda))) {
		director->phase = FW_PHASE_RUNNING;
		director->epoch = director->progress_at = now;
		if (!options->serve)
			fw_peers_set_under_way(director->agenda.peers);
		return FW_NEVER;
	}
	if (options->serve || director->agenda.local_preparing > 0)
		return FW_NEVER;
	if (now >= give_up_at)
		settle(director, FW_TROUBLE_MISSING, now);
	return give_up_at;
}

static fw_time
watch_duration(struct fw_director *director, fw_time now)
{
	const struct fw_runtime_options *options = director->options;
	fw_time from = director->epoch == FW_NEVER && options->serve ? director->created_at
								     : director->epoch;

	if (options->duration == FW_NEVER || from == FW_NEVER || director->agenda.stopped)
		return FW_NEVER;
	if (now < from + options->duration)
		return from + options->duration;
	stop_senders(director, !options->serve, now);
	return FW_NEVER;
}

static fw_time
watch_progress(struct fw_director *director, fw_time now)
{
	uint64_t progress = fw_runtime_progress(director->runtime);

	if (progress != director->progress || director->faults.awaited_count > 0) {
		director->progress = progress;
		director->progress_at = now;
	} else if (now - director->progress_at >= director->patience) {
		settle(director, FW_TROUBLE_STALL, now);
	}
	return director->agenda.local_senders > 0 ? now + director->patience / 16 + 1 : FW_NEVER;
}

/* A silent peer is waited for until every workload's timeout has passed. One that has died has gone
 * if it is not back within a link's timeout and the pod's `outage`. */
static fw_time
watch_peers(struct fw_director *director, fw_time now)
{
	struct fw_agenda *agenda = &director->agenda;
	fw_time due = fw_peers_forget_silent(agenda->peers, director->patience, now);

	for (uint32_t accelerator = 0; accelerator < agenda->pod->accelerator_count;
	     accelerator++) {
		fw_time gone_at;

		if (agenda->left_at[accelerator] == FW_NEVER ||
		    director->faults.awaited[accelerator] ||
		    fw_peers_is_cut_off(agenda->peers, accelerator) ||
		    !fw_agenda_needs(agenda, accelerator))
			continue;
		gone_at =
			agenda->left_at[accelerator] + director->link_timeout + agenda->pod->outage;
		due = FW_MIN(due, gone_at);
		if (gone_at > now)
			continue;
		if (!fw_agenda_can_give_up(agenda, accelerator)) {
			settle(director, FW_TROUBLE_PEER_LEFT, now);
			break;
		}
		fw_agenda_give_up(agenda, accelerator, now);
	}
	return due;
}

/* One that was cut off from the start is waited for as long as the others were, once it is not. */
static fw_time
watch_latecomers(struct fw_director *director, fw_time now)
{
	const struct fw_agenda *agenda = &director->agenda;
	const fw_time give_up_at = director->faults.mended_at + director->wait;

	if (director->faults.mended_at == 0)
		return FW_NEVER;
	if (now < give_up_at)
		return give_up_at;
	for (uint32_t accelerator = 0; accelerator < agenda->pod->accelerator_count;
	     accelerator++) {
		if (fw_agenda_is_unheard_of(agenda, accelerator) &&
		    !fw_peers_is_cut_off(agenda->peers, accelerator)) {
			settle(director, FW_TROUBLE_MISSING, now);
			break;
		}
	}
	return FW_NEVER;
}

static bool
work_is_done(const struct fw_director *director, fw_time now)
{
	const struct fw_agenda *agenda = &director->agenda;
	const struct fw_runtime_options *options = director->options;

	if (!agenda->stopped)
		return agenda->unfinished == 0 && !options->serve &&
		       (agenda->pod->workload_count > 0 || options->duration == FW_NEVER);
	if (now >= director->deadline)
		return true;
	return agenda->local_senders == 0 &&
	       (agenda->unfinished == 0 || !director->waits_for_peers);
}

static fw_time
supervise(struct fw_director *director, fw_time now)
{
	const struct fw_agenda *agenda = &director->agenda;
	fw_time progress_due, peers_due = FW_NEVER;

	if (work_is_done(director, now)) {
		settle(director, FW_NO_TROUBLE, now);
		return FW_NEVER;
	}
	/* Peers that were given no duration go on, so they are waited for only briefly. */
	if (agenda->stopped && agenda->local_senders == 0)
		director->deadline = FW_MIN(director->deadline, now + director->link_timeout / 2);
	progress_due = watch_progress(director, now);
	if (director->phase == FW_PHASE_RUNNING && !director->options->serve && !agenda->stopped)
		peers_due = watch_peers(director, now);
	return FW_MIN(progress_due, peers_due);
}

static void
keep_earlier(fw_time *due, fw_time other)
{
	*due = FW_MIN(*due, other);
}

fw_time
fw_director_tend(struct fw_director *director, fw_time now)
{
	fw_time due = FW_NEVER;

	keep_earlier(&director->created_at, now);
	/* Before the events: a sender that starts now has not been stalling since the last call. */
	if (director->agenda.local_senders == 0)
		director->progress_at = now;
	read_events(director, now);
	if (director->phase < FW_PHASE_RUNNING) {
		keep_earlier(&due, fw_agenda_advance(&director->agenda, director->epoch, now));
		keep_earlier(&due, gather(director, now));
	}
	if (director->phase == FW_PHASE_RUNNING)
		keep_earlier(&due, fw_faults_inject(director, now));
	keep_earlier(&due, fw_agenda_advance(&director->agenda, director->epoch, now));
	if (director->phase <= FW_PHASE_RUNNING)
		keep_earlier(&due, watch_duration(director, now));
	if (director->phase < FW_PHASE_RUNNING && director->agenda.stopped)
		settle(director, FW_NO_TROUBLE, now);
	if (director->phase == FW_PHASE_RUNNING)
		keep_earlier(&due, supervise(director, now));
	if (director->phase == FW_PHASE_RUNNING && !director->options->serve)
		keep_earlier(&due, watch_latecomers(director, now));
	if (director->phase == FW_PHASE_SETTLING &&
	    (director->unsettled == 0 || now >= director->deadline))
		director->phase = FW_PHASE_OVER;
	if (flush_orders(director))
		keep_earlier(&due, now + FULL_MAILBOX_RETRY);
	return FW_MIN(due, director->deadline);
}
