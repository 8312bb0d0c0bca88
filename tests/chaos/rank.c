/* SPDX-License-Identifier: Apache-2.0 */
/* A program of the process chaos: it joins the pod, and runs each activity on a thread. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "chaos/model.h"

#define OPEN_TIMEOUT_US 60000000
#define LONGEST_REST_US 4000

static pthread_mutex_t timeout_lock = PTHREAD_MUTEX_INITIALIZER;

unsigned int
activity_parties(int rank, unsigned int activity)
{
	if (activity < RANKS)
		return (int)activity == rank ? 0 : 1U << rank | 1U << activity;
	return group_members(activity - RANKS) >> rank & 1 ? group_members(activity - RANKS) : 0;
}

void
report_violation(const struct activity *activity, const char *format, ...)
{
	struct model *model = activity->model;
	va_list arguments;

	if (!atomic_flag_test_and_set(&model->is_reporting)) {
		va_start(arguments, format);
		vsnprintf(model->violation.text, sizeof(model->violation.text), format, arguments);
		va_end(arguments);
		fw_fail_within(&model->violation, "gpu%d, in its life %u", activity->rank,
			       model->incarnations[activity->rank]);
		model->has_violation = true;
	}
	for (;;)
		pause();
}

/* A rank that has just started may have only one of its links. */
static bool
may_lack_a_path(const struct activity *activity)
{
	const struct model *model = activity->model;
	unsigned int killed = 0;

	for (unsigned int plane = 0; plane < model->session.planes; plane++)
		killed += model->switch_killed[plane];
	return !model->session.has_outage && (killed == model->session.planes ||
					      (killed > 0 && model->rank_killed[activity->rank]));
}

void
judge_failure(const struct activity *activity, const char *operation, int status, bool is_explained)
{
	unsigned int parties = activity_parties(activity->rank, activity->number);

	/* What a new incarnation asks of a target owes nothing to the old one. */
	if (activity->number < RANKS)
		parties &= ~(1U << activity->rank);
	for (int rank = 0; rank < RANKS; rank++)
		is_explained |= (parties >> rank & 1) && activity->model->rank_killed[rank];
	if (status == FLITWAY_INVALID || status == FLITWAY_MISMATCH ||
	    !(is_explained || may_lack_a_path(activity)))
		report_violation(activity, "%s failed, and no kill explains it: %d, %s", operation,
				 status, flitway_last_error());
	activity->model->failures++;
}

void
begin_with_timeout(const struct activity *activity, fw_time timeout)
{
	pthread_mutex_lock(&timeout_lock);
	flitway_set_timeout(activity->node, (int64_t)(timeout / FW_US));
}

void
end_with_timeout(void)
{
	pthread_mutex_unlock(&timeout_lock);
}

void
end_turn(struct activity *activity, uint64_t epoch, bool has_worked)
{
	if (has_worked)
		activity->model->worked_in[activity->rank][activity->number] = epoch;
	usleep(fw_random_below(&activity->random, LONGEST_REST_US));
}

static void *
run_activity(void *argument)
{
	struct activity *activity = argument;

	if (activity->number < RANKS)
		run_flow(activity);
	else
		run_group(activity);
	return NULL;
}

void
run_rank(struct model *model, const char *pod_file, int rank)
{
	const uint64_t seed =
		fw_subseed(model->session.seed, model->incarnations[rank] * RANKS + rank);
	struct activity process = {.model = model, .rank = rank}, activities[ACTIVITIES];
	pthread_t thread;

	if (flitway_open_rank(pod_file, rank, OPEN_TIMEOUT_US, &process.node) < 0)
		report_violation(&process, "cannot join: %s", flitway_last_error());
	register_memory(&process);
	for (unsigned int number = 0; number < ACTIVITIES; number++) {
		activities[number] = process;
		activities[number].number = number;
		activities[number].random.state = fw_subseed(seed, number);
		if (activity_parties(rank, number) != 0 &&
		    pthread_create(&thread, NULL, run_activity, &activities[number]) != 0)
			report_violation(&process, "cannot start a thread");
	}
	for (;;)
		pause();
}
