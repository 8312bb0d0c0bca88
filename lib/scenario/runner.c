/* SPDX-License-Identifier: Apache-2.0 */
/* Takes a scenario from its start barrier to its end, on the control thread. */
#include "scenario/runner.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "scenario/results.h"
#include "scenario/traces/traces.h"

#define LONGEST_DRAIN (2 * FW_SECOND)
#define LONGEST_SYNC (100 * FW_MS)
/* Where no process can be late, links come up within a few of their timeouts or not at all. */
#define TIMEOUTS_TO_COME_UP 100

/* After an error the nodes stay as they are, to show who waits for what. */
static void
end_run(struct fw_runner *runner, enum fw_run_error error)
{
	runner->error = error;
	fw_runtime_end(runner->runtime, error == FW_RUN_NO_ERROR);
}

static void
stop_senders(struct fw_runner *runner, fw_time allowed)
{
	runner->runtime->is_stopping = true;
	runner->runtime->stop_requested = false;
	fw_scheduler_stop(&runner->scheduler);
	runner->deadline = FW_MIN(runner->deadline, runner->runtime->now + allowed);
}

/* Whether each accelerator that has a workload to run here has a link to run it on. */
static bool
can_send(const struct fw_runtime *runtime)
{
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		const struct fw_context *context = runtime->contexts[index];

		if (context->accelerator != NULL && runtime->pod->scenario->workload_count > 0 &&
		    !fw_runtime_has_ready_link(runtime, context))
			return false;
	}
	return true;
}

/*
 * A process that serves soon makes do with the links that it has. So does one that joins a run
 * through switches that only serve, since they do not say that it is under way.
 */
static bool
links_are_ready(const struct fw_runtime *runtime, bool with_neighbours)
{
	return runtime->peers.came_late || fw_runtime_links_are_up(runtime, with_neighbours) ||
	       ((runtime->options.serve || runtime->peers.heard_progress) &&
		runtime->now >= runtime->created_at + FW_STARTING_TIME && can_send(runtime));
}

/* How long it takes every node to learn which links are dead from the start. */
static fw_time
sync_time(const struct fw_runtime *runtime)
{
	if (memchr(runtime->severed, true, runtime->pod->link_count) == NULL)
		return 0;
	return FW_MIN(runtime->longest_timeout, LONGEST_SYNC) + runtime->pod->longest_delay;
}

static fw_time
start_up(struct fw_runner *runner)
{
	struct fw_runtime *runtime = runner->runtime;
	const bool serve = runtime->options.serve;
	const fw_time makes_do_at = runtime->created_at + FW_STARTING_TIME;
	const fw_time limit = serve ? makes_do_at : runtime->created_at + runner->start_timeout;

	if (runner->step == FW_AWAITS_LINKS && links_are_ready(runtime, false)) {
		fw_peers_say_ready(&runtime->peers);
		runner->step = FW_AWAITS_NEIGHBOURS;
	}
	if (runner->step == FW_AWAITS_NEIGHBOURS && links_are_ready(runtime, true)) {
		fw_peers_start_relaying(&runtime->peers);
		runner->step = FW_AWAITS_ACCELERATORS;
		runner->synced_at = runtime->now + sync_time(runtime);
	}
	if (runner->step == FW_AWAITS_ACCELERATORS && runtime->now < runner->synced_at)
		return runner->synced_at;
	if (runner->step == FW_AWAITS_ACCELERATORS &&
	    (serve || fw_scheduler_is_prepared(&runner->scheduler))) {
		fw_runtime_begin(runtime);
		runner->progress_at = runtime->now;
		if (!serve)
			runtime->peers.under_way = true;
		return FW_NEVER;
	}
	if (runtime->now < limit)
		return runtime->peers.heard_progress && runtime->now < makes_do_at
			       ? FW_MIN(limit, makes_do_at)
			       : limit;
	if (!serve && runner->scheduler.local_preparing == 0)
		end_run(runner, FW_RUN_INCOMPLETE);
	return FW_NEVER;
}

static fw_time
watch_duration(struct fw_runner *runner)
{
	const fw_time end_at = fw_runtime_deadline(runner->runtime);

	if (!runner->scheduler.stopped && runner->runtime->now >= end_at)
		stop_senders(runner, runner->runtime->options.serve ? LONGEST_DRAIN
								    : runner->stall_timeout);
	return runner->scheduler.stopped ? runner->deadline : end_at;
}

static bool
work_is_done(const struct fw_runner *runner)
{
	const struct fw_scheduler *scheduler = &runner->scheduler;
	const struct fw_runtime *runtime = runner->runtime;

	if (!scheduler->stopped)
		return scheduler->unfinished == 0 && !runtime->options.serve &&
		       (runtime->pod->scenario->workload_count > 0 ||
			runtime->options.duration == FW_NEVER);
	/* Peers that were stopped too still have requests under way to this process. */
	return runtime->now >= runner->deadline ||
	       (scheduler->local_senders == 0 &&
		(scheduler->unfinished == 0 || runtime->options.serve));
}

static fw_time
watch_progress(struct fw_runner *runner)
{
	const uint64_t progress = fw_runtime_progress(runner->runtime);
	const fw_time now = runner->runtime->now;

	if (work_is_done(runner)) {
		end_run(runner, FW_RUN_NO_ERROR);
	} else if (progress != runner->progress || runner->faults.awaited_count > 0) {
		runner->progress = progress;
		runner->progress_at = now;
	} else if (now - runner->progress_at >= runner->stall_timeout) {
		end_run(runner, FW_RUN_STALLED);
	}
	if (runner->scheduler.local_senders > 0)
		return now + runner->stall_timeout / 16 + 1;
	/* Peers that were given no duration go on, so they are waited for only briefly. */
	if (runner->scheduler.stopped)
		runner->deadline =
			FW_MIN(runner->deadline, now + runner->runtime->longest_timeout / 2);
	return runner->deadline;
}

/* A silent peer is waited for until every workload's timeout has passed. One that has died has gone
 * if it is not back within a link's timeout and the pod's `outage`. */
static fw_time
watch_peers(struct fw_runner *runner)
{
	struct fw_runtime *runtime = runner->runtime;
	struct fw_scheduler *scheduler = &runner->scheduler;
	fw_time due = fw_peers_forget_silent(&runtime->peers, runner->stall_timeout, runtime->now);

	for (uint32_t accelerator = 0; accelerator < runtime->pod->accelerator_count;
	     accelerator++) {
		fw_time gone_at;

		if (scheduler->left_at[accelerator] == FW_NEVER ||
		    runner->faults.awaited[accelerator] || runtime->peers.cut_off[accelerator] ||
		    !fw_scheduler_needs(scheduler, accelerator, true))
			continue;
		gone_at = scheduler->left_at[accelerator] + runtime->longest_timeout +
			  runtime->pod->outage;
		due = FW_MIN(due, gone_at);
		if (gone_at > runtime->now)
			continue;
		/* The members of a collective notice its loss by themselves. */
		if (fw_scheduler_needs(scheduler, accelerator, false)) {
			end_run(runner, FW_RUN_PEER_LEFT);
			break;
		}
		fw_scheduler_give_up(scheduler, accelerator);
	}
	return due;
}

/* One that was cut off from the start is waited for as long as the others were, once it is not. */
static fw_time
watch_latecomers(struct fw_runner *runner)
{
	const struct fw_runtime *runtime = runner->runtime;
	const fw_time give_up_at = runner->faults.repaired_at + runner->start_timeout;

	if (runner->faults.repaired_at == 0)
		return FW_NEVER;
	if (runtime->now < give_up_at)
		return give_up_at;
	for (uint32_t accelerator = 0; accelerator < runtime->pod->accelerator_count;
	     accelerator++) {
		if (runtime->contexts_of[accelerator] == NULL &&
		    fw_scheduler_awaits(&runner->scheduler, accelerator, false) &&
		    !runtime->peers.cut_off[accelerator]) {
			end_run(runner, FW_RUN_INCOMPLETE);
			break;
		}
	}
	return FW_NEVER;
}

static fw_time
update(struct fw_application *application)
{
	struct fw_runner *runner = FW_CONTAINER(application, struct fw_runner, application);
	struct fw_scheduler *scheduler = &runner->scheduler;
	struct fw_runtime *runtime = runner->runtime;
	fw_time due = FW_NEVER;

	/* A sender that starts now has not been stalling since the last call. */
	if (scheduler->local_senders == 0)
		runner->progress_at = runtime->now;
	if (runtime->stop_requested)
		stop_senders(runner, LONGEST_DRAIN);
	if (runtime->phase == FW_PHASE_STARTING) {
		fw_scheduler_advance(scheduler);
		due = start_up(runner);
	}
	due = fw_earlier(due, watch_duration(runner));
	due = fw_earlier(due, fw_faults_update(&runner->faults, runner->deadline));
	due = fw_earlier(due, fw_scheduler_advance(scheduler));
	if (runtime->phase == FW_PHASE_STARTING && scheduler->stopped)
		end_run(runner, FW_RUN_NO_ERROR);
	if (runtime->phase == FW_PHASE_RUNNING)
		due = fw_earlier(due, watch_progress(runner));
	if (runtime->phase == FW_PHASE_RUNNING && !runtime->options.serve && !scheduler->stopped)
		due = fw_earlier(due, watch_peers(runner));
	if (runtime->phase == FW_PHASE_RUNNING && !runtime->options.serve)
		due = fw_earlier(due, watch_latecomers(runner));
	return due;
}

static void
handle(struct fw_application *application, const struct fw_event *event)
{
	fw_scheduler_note(&FW_CONTAINER(application, struct fw_runner, application)->scheduler,
			  event->node, event->value,
			  event->kind == FW_EVENT_PREPARED ? FW_PREPARED : FW_FINISHED);
}

int
fw_runner_attach(struct fw_runtime *runtime, struct fw_error *error)
{
	const struct fw_pod *pod = runtime->pod;
	struct fw_runner *runner = fw_calloc(1, sizeof(*runner));

	*runner = (struct fw_runner){
		.application = {update, handle, fw_scenario_conclude},
		.runtime = runtime,
		.plans = fw_calloc(pod->scenario->workload_count, sizeof(*runner->plans)),
		.results = fw_calloc(pod->scenario->workload_count, sizeof(*runner->results)),
		.participants = fw_calloc(runtime->context_count, sizeof(*runner->participants)),
		.start_timeout = runtime->options.isolated
					 ? TIMEOUTS_TO_COME_UP * runtime->longest_timeout
					 : runtime->options.wait,
		.deadline = FW_NEVER,
	};
	runtime->application = &runner->application;
	for (uint32_t workload = 0; workload < pod->scenario->workload_count; workload++) {
		fw_plan_init(&runner->plans[workload], pod, workload, runtime->options.seed);
		runner->stall_timeout =
			FW_MAX(runner->stall_timeout, pod->scenario->workloads[workload].timeout);
	}
	/* Long enough for every timeout to have had its turn. */
	runner->stall_timeout += pod->lifetime + pod->lifetime / 4 + pod->outage;
	fw_scheduler_init(&runner->scheduler, runtime, runner->plans);
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		if (fw_participant_init(&runner->participants[index], runtime->contexts[index],
					runner->plans, &runner->raw_traces, error) < 0)
			return -1;
	}
	fw_faults_init(&runner->faults, runtime, &runner->scheduler);
	if (fw_faults_check_keys(pod, runtime->options.local, error) < 0)
		return -1;
	return fw_traces_open(&runner->traces, runtime, runner->plans, error);
}

void
fw_runner_destroy(struct fw_runner *runner)
{
	if (runner == NULL)
		return;
	free(runner->scheduler.items);
	fw_traces_destroy(runner->traces);
	for (uint32_t index = 0; index < runner->runtime->context_count; index++)
		fw_agent_destroy(runner->participants[index].agent);
	for (uint32_t workload = 0; workload < runner->runtime->pod->scenario->workload_count;
	     workload++) {
		fw_plan_free(&runner->plans[workload]);
		free(runner->results[workload].error);
	}
	free(runner->participants);
	free(runner->results);
	free(runner->plans);
	free(runner);
}
