/* SPDX-License-Identifier: Apache-2.0 */
/* Checks each operation of a trial as it completes, on the simulator's thread. */
#include "sim/chaos/monitor.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/fatal.h"
#include "base/random.h"
#include "base/units.h"
#include "scenario/participant.h"
#include "scenario/workloads/collective.h"

/* More than the root of a broadcast can be ahead of a receiver. */
#define ROOT_CALLS 64

/* One accelerator in one workload. All times here are those of the faults. */
struct participant {
	fw_time waiting_since; /* its last answer, or the beginning of its call */
	uint64_t failures;

	/* Of a rank. */
	uint64_t calls;
	fw_time last_success;	/* the beginning of its last call that succeeded */
	fw_time succeeded_from; /* nothing before this is still to fail a call */
	bool has_output; /* it came at `waiting_since`, and its digest is still to be compared */
	uint64_t digest_before;
};

/* Requests that a target has carried out, and that no answer has been matched with yet. */
struct arrival {
	uint64_t key; /* a hash of all that an answer shows of its request */
	fw_time latest;
	uint32_t count;
};

/* A broadcast that has succeeded at its root. */
struct root_call {
	uint64_t next_number; /* its own, plus one */
	struct fw_span life;
};

struct fw_monitor {
	struct fw_auditor auditor;
	const struct fw_runtime *runtime;
	const struct fw_pod *pod;
	struct fw_timeline *timeline;
	struct fw_baseline *baseline;
	struct fw_trial *trial;
	void *arrivals;				 /* a tsearch() tree */
	struct participant *participants;	 /* by workload and accelerator */
	fw_time first_left_at[FW_MAX_WORKLOADS]; /* when one of its ranks ended it, or FW_NEVER */
	struct root_call root_calls[FW_MAX_WORKLOADS][ROOT_CALLS];
	/* By target and sender: when a new incarnation first answered. Made when first needed. */
	fw_time *answered_at[FW_MAX_ACCELERATORS];
};

static uint32_t
node_of(const struct fw_task *task)
{
	return task->accelerator->node.index;
}

static struct participant *
participant_at(const struct fw_monitor *monitor, uint32_t workload, uint32_t node)
{
	return &monitor->participants[(size_t)workload * monitor->pod->accelerator_count + node];
}

static struct participant *
participant_of(const struct fw_monitor *monitor, const struct fw_task *task)
{
	return participant_at(monitor, task->plan->index, node_of(task));
}

static fw_time
now_at(const struct fw_monitor *monitor, const struct fw_task *task)
{
	return fw_runtime_elapsed(monitor->runtime, task->accelerator->node.now);
}

static bool
restarted_within(const struct fw_monitor *monitor, uint32_t node, struct fw_span span)
{
	const fw_time at = fw_last_restart(monitor->pod, node, span.end);

	return at != FW_NEVER && at >= span.begin;
}

static bool
any_restarted_within(const struct fw_monitor *monitor, const struct fw_index_list *nodes,
		     struct fw_span span)
{
	for (uint32_t index = 0; index < nodes->count; index++) {
		if (restarted_within(monitor, nodes->items[index], span))
			return true;
	}
	return false;
}

/* `peer` is FW_NONE for a collective. */
static void
fail_operation(const struct fw_monitor *monitor, enum fw_invariant invariant,
	       const struct fw_task *task, uint32_t peer, fw_time began_at, const char *problem)
{
	const struct fw_pod_node *nodes = monitor->pod->nodes;
	char *subject = peer == FW_NONE ? fw_format("call %" PRIu64 " of %s",
						    participant_of(monitor, task)->calls,
						    nodes[node_of(task)].name)
					: fw_format("a request of %s to %s",
						    nodes[node_of(task)].name, nodes[peer].name);

	fw_trial_fail(monitor->trial, invariant, "%s: %s, from %s to %s, %s",
		      task->plan->workload->name, subject, fw_time_text(began_at).text,
		      fw_time_text(now_at(monitor, task)).text, problem);
	free(subject);
}

static void
check_wait(const struct fw_monitor *monitor, const struct fw_task *task, uint32_t peer,
	   struct fw_span wait)
{
	const struct fw_availability *availability;

	if (wait.end <= wait.begin)
		return;
	if (!monitor->baseline->is_known)
		monitor->baseline->longest_wait =
			FW_MAX(monitor->baseline->longest_wait, wait.end - wait.begin);
	if (wait.end - wait.begin <= monitor->baseline->allowed_wait)
		return;
	availability = peer == FW_NONE ? fw_timeline_workload(monitor->timeline, task->plan->index)
				       : fw_timeline_pair(monitor->timeline, node_of(task), peer);
	if (fw_spans_longest(&availability->working, wait) > monitor->baseline->allowed_wait)
		fail_operation(monitor, FW_INVARIANT_PROGRESS, task, peer, wait.begin,
			       "stood still, though one path worked");
}

/* A path is of no use if it works for less time than a congested pod needs without faults. */
static bool
paths_explain(const struct fw_monitor *monitor, const struct fw_task *task,
	      const struct fw_availability *availability, struct fw_span life)
{
	const fw_time timeout = task->plan->workload->timeout;
	const fw_time period = FW_MAX(timeout / 4, 2 * monitor->baseline->longest_wait);

	return fw_failure_is_expected(availability, life, monitor->pod->outage, timeout,
				      FW_MIN(period, monitor->baseline->allowed_wait));
}

/* An atomic's answer also shows what the word held. Data that is read has a check of its own. */
static uint64_t
key_of(enum fw_workload_type type, uint16_t src, uint16_t dst, uint64_t address, uint64_t word)
{
	return fw_subseed(fw_subseed((uint64_t)type << 32 | (uint32_t)src << 16 | dst, address),
			  word);
}

static uint64_t
word_at(const uint8_t *bytes, const struct fw_pod_workload *atomics)
{
	uint64_t word = 0;

	memcpy(&word, bytes, atomics->width / 8);
	return word;
}

static int
compare_arrivals(const void *first, const void *second)
{
	const struct arrival *a = first, *b = second;

	return (a->key > b->key) - (a->key < b->key);
}

static struct arrival *
find_arrival(struct fw_monitor *monitor, uint64_t key)
{
	struct arrival **found =
		tfind(&(struct arrival){.key = key}, &monitor->arrivals, compare_arrivals);

	return found != NULL ? *found : NULL;
}

static void
arrived(struct fw_auditor *auditor, const struct fw_accelerator *target,
	const struct fw_task *owner, const struct fw_txn *request)
{
	struct fw_monitor *monitor = FW_CONTAINER(auditor, struct fw_monitor, auditor);
	const struct fw_txn_header *header = &request->header;
	enum fw_workload_type type =
		header->command == FW_READ ? FW_WORKLOAD_READ : FW_WORKLOAD_WRITE;
	struct arrival *arrival;
	uint64_t word = 0, key;

	if (header->address >= target->node.config->memory)
		return;
	if (owner != NULL && owner->plan->workload->type == FW_WORKLOAD_ATOMIC) {
		type = FW_WORKLOAD_ATOMIC;
		word = word_at(target->memory.bytes + owner->plan->workload->address,
			       owner->plan->workload);
	}
	key = key_of(type, header->src, target->node.config->id, header->address, word);
	arrival = find_arrival(monitor, key);
	if (arrival == NULL) {
		arrival = fw_calloc(1, sizeof(*arrival));
		arrival->key = key;
		if (tsearch(arrival, &monitor->arrivals, compare_arrivals) == NULL)
			fw_fatal("out of memory");
	}
	arrival->latest = target->node.now;
	arrival->count++;
}

static bool
is_own_answer(struct fw_monitor *monitor, const struct fw_task *task,
	      const struct fw_completion *completion)
{
	const struct fw_pod_workload *workload = task->plan->workload;
	const uint64_t word =
		workload->type == FW_WORKLOAD_ATOMIC
			? word_at(completion->data + workload->address % FW_BEAT, workload)
			: 0;
	struct arrival *arrival =
		find_arrival(monitor, key_of(workload->type, task->id, completion->dst,
					     completion->address, word));

	if (arrival == NULL || arrival->latest < completion->issued_at)
		return false;
	if (--arrival->count == 0) {
		tdelete(arrival, &monitor->arrivals, compare_arrivals);
		free(arrival);
	}
	return true;
}

/* A target's restart explains failures until its new incarnation has answered that sender. */
static bool
awaits_new_target(struct fw_monitor *monitor, uint32_t sender, uint32_t target, struct fw_span life,
		  bool succeeded)
{
	const fw_time restart = fw_last_restart(monitor->pod, target, life.end);
	fw_time **row = &monitor->answered_at[target];

	if (restart == FW_NEVER)
		return false;
	if (*row == NULL)
		*row = fw_calloc(monitor->pod->accelerator_count, sizeof(**row));
	if (succeeded && life.begin > restart && (*row)[sender] <= restart)
		(*row)[sender] = life.end;
	return (*row)[sender] <= restart || life.begin < (*row)[sender];
}

/*
 * Whether a sender has waited too while it had nothing outstanding. A trace has pauses of its own,
 * and a random pattern waits for the target that it has drawn, which may be stuck.
 */
static bool
is_always_ready(const struct fw_pod_workload *workload)
{
	return workload->type != FW_WORKLOAD_TRACE && workload->pattern != FW_PATTERN_RANDOM;
}

static void
completed(struct fw_auditor *auditor, const struct fw_task *task,
	  const struct fw_completion *completion)
{
	struct fw_monitor *monitor = FW_CONTAINER(auditor, struct fw_monitor, auditor);
	const uint32_t sender = node_of(task), target = monitor->pod->node_of_id[completion->dst];
	const struct fw_span life = {fw_runtime_elapsed(monitor->runtime, completion->issued_at),
				     now_at(monitor, task)};
	const bool succeeded = completion->status == FW_STATUS_OK;
	struct participant *participant = participant_of(monitor, task);
	struct fw_span wait = life;
	bool target_died;

	/* A trace may name an ID that nobody has. Its failure is checked at the end. */
	if (target == FW_NONE)
		return;
	target_died = awaits_new_target(monitor, sender, target, life, succeeded);
	if (succeeded && task->plan->workload->type != FW_WORKLOAD_TRACE &&
	    !is_own_answer(monitor, task, completion))
		fail_operation(monitor, FW_INVARIANT_ANSWERS, task, target, life.begin,
			       "succeeded with an answer that its target did not give it");
	if (!succeeded && !target_died &&
	    !paths_explain(monitor, task, fw_timeline_pair(monitor->timeline, sender, target),
			   life))
		fail_operation(monitor, FW_INVARIANT_SURVIVAL, task, target, life.begin,
			       completion->status == FW_STATUS_TIMEOUT
				       ? "failed, though no fault called for that"
				       : "was refused");
	if (participant->waiting_since < life.begin && is_always_ready(task->plan->workload)) {
		wait.begin = participant->waiting_since;
		if (restarted_within(monitor, sender, wait))
			wait.begin = fw_last_restart(monitor->pod, sender, wait.end);
	}
	check_wait(monitor, task, target, wait);
	participant->waiting_since = life.end;
	participant->failures += !succeeded;
}

/* A restart begins the numbering again, at a moment that only the members know. */
static void
check_step(const struct fw_monitor *monitor, const struct fw_task *task, struct fw_span life)
{
	const struct fw_pod_workload *workload = task->plan->workload;

	if (!fw_workload_has_output(workload, task->sender) ||
	    any_restarted_within(monitor, &workload->from, (struct fw_span){0, life.end}))
		return;
	for (uint32_t rank = 0; rank < workload->from.count; rank++) {
		const struct participant *other =
			participant_at(monitor, task->plan->index, workload->from.items[rank]);

		if (fw_workload_has_input(workload, rank) &&
		    other->calls < participant_of(monitor, task)->calls)
			fail_operation(monitor, FW_INVARIANT_STEPS, task, FW_NONE, life.begin,
				       "succeeded before every member had begun it");
	}
}

/*
 * A success shows that nothing before its beginning is still to fail a call. But a slow receiver
 * may take a broadcast that its root has ended earlier, and that shows no more than it did there.
 */
static void
note_success(struct fw_monitor *monitor, const struct fw_task *task, struct fw_span life)
{
	const struct fw_collective *collective = fw_collective_last_call(task);
	const uint64_t number = collective->number;
	struct root_call *root = &monitor->root_calls[task->plan->index][number % ROOT_CALLS];
	struct participant *participant = participant_of(monitor, task);

	if (collective->type == FW_BROADCAST && task->sender == collective->root)
		*root = (struct root_call){number + 1, life};
	else if (root->next_number == number + 1 && root->life.end <= life.begin)
		life = root->life;
	/* On a ring, another may do its part and die as soon as the call before is over. */
	participant->succeeded_from =
		(collective->type == FW_BROADCAST || collective->type == FW_REDUCE) &&
				!collective->used_switch
			? participant->last_success
			: life.begin;
	participant->last_success = life.begin;
}

/*
 * A call also fails for what happened to the other members, so the cause may lie anywhere since
 * this rank last succeeded. If some rank has given up, it may lie anywhere at all.
 */
static void
check_failed_call(const struct fw_monitor *monitor, const struct fw_task *task, struct fw_span life)
{
	const uint32_t index = task->plan->index;
	const struct fw_span since = {monitor->first_left_at[index] == FW_NEVER
					      ? participant_of(monitor, task)->succeeded_from
					      : 0,
				      life.end};

	if (!any_restarted_within(monitor, &task->plan->workload->from, since) &&
	    !paths_explain(monitor, task, fw_timeline_workload(monitor->timeline, index), since))
		fail_operation(monitor, FW_INVARIANT_SURVIVAL, task, FW_NONE, life.begin,
			       "failed, though no fault called for that");
}

/* The task has added its last output to its digest by now, unless it restarted meanwhile. */
static void
check_output(const struct fw_monitor *monitor, const struct fw_task *task, fw_time now)
{
	struct participant *participant = participant_of(monitor, task);
	uint64_t *wanted = &monitor->baseline->digests[participant - monitor->participants];
	const uint64_t digest = task->stats.digest - participant->digest_before;
	const struct fw_span since = {participant->waiting_since, now};

	if (!participant->has_output || restarted_within(monitor, node_of(task), since) ||
	    task->plan->workload->collective.rounding == FW_ROUND_STOCHASTIC)
		return;
	if (*wanted == 0 && !monitor->baseline->is_known)
		*wanted = digest;
	if (*wanted != 0 && digest != *wanted)
		fail_operation(monitor, FW_INVARIANT_BYTES, task, FW_NONE,
			       participant->last_success,
			       "gave another result than the first call without faults");
}

static void
reached(struct fw_auditor *auditor, const struct fw_task *task, enum fw_milestone milestone)
{
	struct fw_monitor *monitor = FW_CONTAINER(auditor, struct fw_monitor, auditor);
	struct participant *participant = participant_of(monitor, task);
	struct fw_span *activity = &monitor->baseline->activity[task->plan->index];
	fw_time *first_left_at = &monitor->first_left_at[task->plan->index];
	const struct fw_span life = {participant->waiting_since, now_at(monitor, task)};

	check_output(monitor, task, life.end);
	participant->waiting_since = life.end;
	participant->has_output = milestone == FW_CALL_SUCCEEDED;
	participant->calls += milestone == FW_CALL_BEGAN;
	if (!monitor->baseline->is_known) {
		activity->end = life.end;
		if (milestone == FW_SENDING_BEGAN)
			activity->begin = life.end;
	}
	if (milestone == FW_SENDING_ENDED)
		*first_left_at = FW_MIN(*first_left_at, life.end);
	if (milestone == FW_CALL_SUCCEEDED) {
		check_step(monitor, task, life);
		note_success(monitor, task, life);
		participant->digest_before = task->stats.digest;
	} else if (milestone == FW_CALL_FAILED) {
		check_failed_call(monitor, task, life);
		participant->failures++;
	} else {
		return;
	}
	/* Those who call a member that has left can only wait for their timeout. */
	check_wait(monitor, task, FW_NONE,
		   (struct fw_span){life.begin, FW_MIN(life.end, *first_left_at)});
}

struct fw_monitor *
fw_monitor_create(struct fw_runtime *runtime, struct fw_timeline *timeline,
		  struct fw_baseline *baseline, struct fw_trial *trial)
{
	const struct fw_pod *pod = runtime->pod;
	struct fw_monitor *monitor = fw_calloc(1, sizeof(*monitor));

	*monitor = (struct fw_monitor){
		.auditor = {arrived, completed, reached},
		.runtime = runtime,
		.pod = pod,
		.timeline = timeline,
		.baseline = baseline,
		.trial = trial,
		.participants =
			fw_calloc((size_t)pod->scenario->workload_count * pod->accelerator_count,
				  sizeof(*monitor->participants)),
	};
	for (uint32_t workload = 0; workload < pod->scenario->workload_count; workload++)
		monitor->first_left_at[workload] = FW_NEVER;
	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		if (fw_agent_of(runtime, node) != NULL)
			fw_agent_audit(fw_agent_of(runtime, node), &monitor->auditor);
	}
	return monitor;
}

void
fw_monitor_destroy(struct fw_monitor *monitor)
{
	for (uint32_t node = 0; node < monitor->pod->accelerator_count; node++)
		free(monitor->answered_at[node]);
	tdestroy(monitor->arrivals, free);
	free(monitor->participants);
	free(monitor);
}

/* The runner ends a run that has not moved, or not drained, for longer than any timeout. */
static bool
was_rightly_abandoned(const struct fw_monitor *monitor, const struct fw_task *task)
{
	const struct fw_results *results = monitor->runtime->results;
	const fw_time timeout = FW_MIN(task->plan->workload->timeout, results->duration);

	return paths_explain(monitor, task,
			     fw_timeline_workload(monitor->timeline, task->plan->index),
			     (struct fw_span){results->duration - timeout, results->duration});
}

/* What a sender had outstanding when it restarted, or was left halted, ends without an answer. */
static void
conclude_workload(const struct fw_monitor *monitor, uint32_t index, bool *explains_failure)
{
	const struct fw_results *results = monitor->runtime->results;
	const struct fw_pod_workload *workload = &monitor->pod->scenario->workloads[index];
	const struct fw_span run = {0, results->duration};
	bool has_cause = false;

	for (uint32_t sender = 0; sender < workload->from.count; sender++) {
		const uint32_t node = workload->from.items[sender];
		const struct participant *participant = participant_at(monitor, index, node);
		const struct fw_task *task = fw_agent_of(monitor->runtime, node)->tasks[index];
		const uint64_t failed = task->stats.failed + task->source.outstanding;
		const bool abandoned =
			task->state == FW_TASK_SENDING && was_rightly_abandoned(monitor, task);
		const bool died = restarted_within(monitor, node, run) ||
				  fw_node_is_halted(monitor->pod, node, run.end);

		if (results->failure != NULL && task->state == FW_TASK_SENDING && !abandoned)
			fw_trial_fail(monitor->trial, FW_INVARIANT_PROGRESS, "%s",
				      results->failure);
		if (failed > participant->failures && !died && !abandoned)
			fw_trial_fail(monitor->trial, FW_INVARIANT_SURVIVAL,
				      "%s: %" PRIu64 " of %s failed or never ended", workload->name,
				      failed - participant->failures,
				      monitor->pod->nodes[node].name);
		has_cause |= died || participant->failures > 0;
		*explains_failure |= abandoned;
	}
	/* A trace that differs from its golden file is reported as the run's failure. */
	*explains_failure |= has_cause && workload->type == FW_WORKLOAD_TRACE;
	if (results->workloads[index].error != NULL && !has_cause)
		fw_trial_fail(monitor->trial, FW_INVARIANT_SURVIVAL, "%s: %s", workload->name,
			      results->workloads[index].error);
}

void
fw_monitor_conclude(struct fw_monitor *monitor)
{
	const char *failure = monitor->runtime->results->failure;
	bool is_explained = false;

	for (uint32_t index = 0; index < monitor->pod->scenario->workload_count; index++)
		conclude_workload(monitor, index, &is_explained);
	if (failure != NULL && !is_explained)
		fw_trial_fail(monitor->trial, FW_INVARIANT_PROGRESS, "%s", failure);
}
