/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Stops, kills and restarts real programs and switches at random, in rounds. After each round all
 * are running again, and every flow and group must then work. The programs check the results.
 */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "chaos/processes.h"
#include "chaos/random_pod.h"

#define HANG_TIME (10 * FW_SECOND)
#define LONGEST_SESSION (20 * FW_SECOND)
#define FEWEST_SESSIONS 4 /* one and two planes, with and without a key */
#define MOST_STEPS 6
#define POLL_US 2000

static const char usage[] = "usage: process_chaos FLITWAY [--duration TIME] [--seed N] "
			    "[--sessions N] [--verbose]\n";

struct supervisor {
	struct processes processes;
	struct fw_random random;
	fw_time began_at;
	bool is_verbose, has_held_long;
	struct fw_error story; /* of this round */
	struct fw_error error;
	uint64_t rounds, stops, kills;
};

static void
tell(struct supervisor *supervisor, const char *action, const char *subject)
{
	const double seconds = (double)(monotonic_now() - supervisor->began_at) / FW_SECOND;

	fw_error_append(&supervisor->story, "\n  %7.3f %s %s", seconds, action, subject);
	if (supervisor->is_verbose)
		printf("  %7.3f %s %s\n", seconds, action, subject);
}

static int
sleep_until(struct supervisor *supervisor, fw_time until)
{
	do {
		usleep(POLL_US);
		if (processes_check(&supervisor->processes, &supervisor->error) < 0)
			return -1;
	} while (monotonic_now() < until);
	return 0;
}

static void
describe_activity(const struct model *model, unsigned int rank, unsigned int activity,
		  struct fw_error *text)
{
	const unsigned int group = activity - RANKS;

	if (activity < RANKS) {
		fw_fail(text, "the requests of gpu%u to gpu%u", rank, activity);
		return;
	}
	fw_fail(text, "%s of gpu%u in group %u (the members have begun calls",
		group_name(&model->session, group), rank, group);
	for (unsigned int member = 0; group_members(group) >> member != 0; member++)
		fw_error_append(text, " %" PRIu64, model->members[group][member].calls);
	fw_error_append(text, ")");
}

/* One that has all of its parties running, and has done nothing in this epoch; or false. */
static bool
find_laggard(const struct processes *processes, struct fw_error *which)
{
	const struct model *model = processes->model;
	unsigned int running = 0;

	for (unsigned int node = 0; node < processes->count; node++)
		running |= (unsigned int)node_runs(processes, node) << node;
	for (unsigned int index = 0; index < RANKS * ACTIVITIES && running >> RANKS != 0; index++) {
		const unsigned int rank = index / ACTIVITIES, activity = index % ACTIVITIES;
		const unsigned int parties = activity_parties((int)rank, activity);

		if (parties == 0 || (parties & ~running) != 0 ||
		    model->worked_in[rank][activity] == model->epoch)
			continue;
		describe_activity(model, rank, activity, which);
		return true;
	}
	return false;
}

/* Whatever has its parties and one switch running must work, whoever else is stopped or dead. */
static int
await_progress(struct supervisor *supervisor)
{
	const fw_time deadline = monotonic_now() + HANG_TIME;
	struct fw_error which;

	supervisor->processes.model->epoch++;
	while (find_laggard(&supervisor->processes, &which)) {
		if (sleep_until(supervisor, 0) < 0)
			return -1;
		if (monotonic_now() > deadline)
			return fw_fail(&supervisor->error, "a hang: %s did not work for %s",
				       which.text, fw_time_text(HANG_TIME).text);
	}
	return 0;
}

static int
await_links(struct supervisor *supervisor)
{
	const fw_time deadline = monotonic_now() + HANG_TIME;

	for (unsigned int node = RANKS; node < supervisor->processes.count; node++) {
		while (!switch_has_all_links(&supervisor->processes, node)) {
			if (sleep_until(supervisor, 0) < 0)
				return -1;
			if (monotonic_now() > deadline)
				return fw_fail(&supervisor->error,
					       "a hang: a link of %s is not up after %s",
					       node_name(node), fw_time_text(HANG_TIME).text);
		}
	}
	return 0;
}

static void
stop(struct supervisor *supervisor, unsigned int node)
{
	tell(supervisor, "stop", node_name(node));
	pause_node(&supervisor->processes, node, true);
	supervisor->stops++;
}

static void
revive(struct supervisor *supervisor, unsigned int node)
{
	struct processes *processes = &supervisor->processes;

	if (node_runs(processes, node))
		return;
	tell(supervisor, processes->ids[node] == 0 ? "start" : "continue", node_name(node));
	if (processes->ids[node] == 0)
		start_node(processes, node);
	else
		pause_node(processes, node, false);
}

static void
kill_and_reap(struct supervisor *supervisor, unsigned int node)
{
	tell(supervisor, "kill", node_name(node));
	kill_node(&supervisor->processes, node);
	supervisor->kills++;
}

static int
wait_between(struct supervisor *supervisor, fw_time least, fw_time most)
{
	return sleep_until(supervisor,
			   monotonic_now() + least +
				   fw_random_next(&supervisor->random) % (most - least));
}

/* Once in a round it may outlast the link timeout, and then sometimes the lifetime too. */
static int
hold(struct supervisor *supervisor)
{
	const bool has_default_times = supervisor->processes.model->session.has_default_times;
	const uint32_t lot = fw_random_below(&supervisor->random, 16);

	if (lot < 3) {
		tell(supervisor, "expect", "the others to go on");
		return await_progress(supervisor);
	}
	if (lot > 4 || supervisor->has_held_long)
		return wait_between(supervisor, 0, lot % 2 ? 10 * FW_MS : 120 * FW_MS);
	supervisor->has_held_long = true;
	if (!has_default_times)
		return wait_between(supervisor, 300 * FW_MS, FW_SECOND);
	return wait_between(supervisor, 2200 * FW_MS, (lot == 3 ? 3 : 7) * FW_SECOND);
}

static int
strike_at_random(struct supervisor *supervisor)
{
	for (uint32_t steps = 1 + fw_random_below(&supervisor->random, MOST_STEPS); steps > 0;
	     steps--) {
		const unsigned int node =
			fw_random_below(&supervisor->random, supervisor->processes.count);
		const uint32_t lot = fw_random_below(&supervisor->random, 4);

		if (!node_runs(&supervisor->processes, node) && lot > 0)
			revive(supervisor, node);
		else if (lot >= 2)
			stop(supervisor, node);
		else if (supervisor->processes.ids[node] != 0)
			kill_and_reap(supervisor, node);
		if (lot == 1)
			revive(supervisor, node);
		if (hold(supervisor) < 0)
			return -1;
	}
	return 0;
}

/* A stopped node keeps what one life of a rank has asked, while the next asks under the same tags.
 */
static int
restart_behind_a_stop(struct supervisor *supervisor)
{
	const unsigned int count = supervisor->processes.count;
	const unsigned int rank = fw_random_below(&supervisor->random, RANKS);

	stop(supervisor, (rank + 1 + fw_random_below(&supervisor->random, count - 1)) % count);
	for (uint32_t lives = 2 + fw_random_below(&supervisor->random, 2); lives > 0; lives--) {
		kill_and_reap(supervisor, rank);
		revive(supervisor, rank);
		if (wait_between(supervisor, 20 * FW_MS, 80 * FW_MS) < 0)
			return -1;
	}
	return 0;
}

/* One member may still finish a call of the old generation, so all must work twice. */
static int
heal(struct supervisor *supervisor)
{
	struct processes *processes = &supervisor->processes;
	struct model *model = processes->model;
	const unsigned int first = fw_random_below(&supervisor->random, processes->count);

	for (unsigned int step = 0; step < processes->count; step++)
		revive(supervisor, (first + step) % processes->count);
	if (await_progress(supervisor) < 0 || await_links(supervisor) < 0 ||
	    await_progress(supervisor) < 0)
		return -1;
	for (unsigned int rank = 0; rank < RANKS; rank++)
		model->rank_killed[rank] = false;
	for (unsigned int plane = 0; plane < MOST_PLANES; plane++)
		model->switch_killed[plane] = false;
	model->is_starting = false;
	return 0;
}

static int
play_rounds(struct supervisor *supervisor, fw_time duration)
{
	if (heal(supervisor) < 0)
		return -1;
	do {
		supervisor->has_held_long = false;
		supervisor->story.text[0] = '\0';
		supervisor->rounds++;
		if ((fw_random_chance(&supervisor->random, 0.2)
			     ? restart_behind_a_stop(supervisor)
			     : strike_at_random(supervisor)) < 0 ||
		    heal(supervisor) < 0)
			return -1;
	} while (monotonic_now() - supervisor->began_at < duration);
	return 0;
}

static bool
run_session(const char *flitway, const char *folder, uint64_t seed, fw_time duration,
	    bool is_verbose)
{
	const struct session session = {
		.seed = seed,
		.planes = 1 + seed % 2,
		.is_keyed = seed / 2 % 2,
		.has_default_times = seed / 4 % 2,
		.has_outage = fw_subseed(seed, 0) % 2,
	};
	struct supervisor supervisor = {.random = {fw_subseed(seed, 1)},
					.began_at = monotonic_now(),
					.is_verbose = is_verbose};
	const bool ok = processes_start(&supervisor.processes, &session, flitway, folder,
					&supervisor.error) == 0 &&
			play_rounds(&supervisor, duration) == 0;
	const struct model *model = supervisor.processes.model;

	printf("seed %" PRIu64 " (%s, %s, %s, %s timeouts): ", seed,
	       session.planes == 1 ? "one plane" : "two planes",
	       session.is_keyed ? "keyed" : "plain", session.has_outage ? "outage" : "no outage",
	       session.has_default_times ? "default" : "short");
	if (ok)
		printf("%" PRIu64 " rounds, %" PRIu64 " stops, %" PRIu64 " kills; %" PRIu64
		       " requests and %" PRIu64 " calls checked, %" PRIu64 " failures explained\n",
		       supervisor.rounds, supervisor.stops, supervisor.kills, model->requests,
		       model->collectives, model->failures);
	else
		printf("FAILED in round %" PRIu64 " at %.3f: %s%s\n", supervisor.rounds,
		       (double)(monotonic_now() - supervisor.began_at) / FW_SECOND,
		       supervisor.error.text, supervisor.story.text);
	processes_end(&supervisor.processes);
	return ok;
}

int
main(int count, char **words)
{
	static const struct option options[] = {
		{"duration", required_argument, NULL, 'd'},
		{"seed", required_argument, NULL, 's'},
		{"sessions", required_argument, NULL, 'n'},
		{"verbose", no_argument, NULL, 'v'},
		{0},
	};
	char folder[] = "/tmp/flitway-processes-XXXXXX";
	uint64_t seed = 0, sessions = 0, failed = 0;
	struct fw_error error = {"see the usage"};
	fw_time duration = 12 * FW_SECOND;
	bool is_verbose = false, is_wrong = false;

	for (int option;
	     !is_wrong && (option = getopt_long(count, words, "", options, NULL)) != -1;) {
		is_wrong = option == '?' ||
			   (option == 'd' && fw_parse_time(optarg, &duration, &error) < 0) ||
			   (option == 's' && fw_parse_count(optarg, &seed, &error) < 0) ||
			   (option == 'n' && fw_parse_count(optarg, &sessions, &error) < 0);
		is_verbose |= option == 'v';
	}
	if (is_wrong || optind != count - 1) {
		fprintf(stderr, "process_chaos: %s\n%s", error.text, usage);
		return 2;
	}
	if (mkdtemp(folder) == NULL) {
		perror(folder);
		return 2;
	}
	/* Its sockets are kept apart from those of any other pod on this machine. */
	setenv("FLITWAY_INSTANCE", strrchr(folder, '/') + 1, true);
	setenv("RUNTIME_DIRECTORY", folder, true);
	if (sessions == 0)
		sessions = FW_MAX(duration / LONGEST_SESSION, FEWEST_SESSIONS);
	for (uint64_t done = 0; done < sessions; done++)
		failed += !run_session(words[optind], folder, seed + done, duration / sessions,
				       is_verbose);
	remove_folder(folder);
	if (failed == 0)
		puts("ok: no wrong result and no hang");
	else
		printf("FAILED: %" PRIu64 " of %" PRIu64 " sessions\n", failed, sessions);
	return failed > 0;
}
