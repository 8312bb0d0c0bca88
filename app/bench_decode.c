/* SPDX-License-Identifier: Apache-2.0 */
/* `flitway decode` beside tshark with our dissector: whole processes, on one file, with no output.
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"
#include "bench.h"
#include "pod/pod.h"
#include "trace/encoder.h"
#include "trace/paths.h"
#include "ualink/request.h"

/* At the default duration, tshark spends longer on the file than on starting. */
#define ROUND_TIME (2 * FW_MS)
#define MOST_ROUNDS 10000
#define ROUND_REQUESTS 56

struct workbench {
	char *capture, *program, *script;
	double megabytes;
};

/* Requests as a `write` and a `read` workload make them, and then their responses. */
static void
add_round(struct fw_encoder *encoder, struct fw_random *random, fw_time time)
{
	static struct fw_txn round[ROUND_REQUESTS];

	for (struct fw_txn *txn = round; txn < round + ROUND_REQUESTS; txn++) {
		const uint64_t address = fw_random_below(random, 1 << 14) * FW_BLOCK;

		txn->header =
			(struct fw_txn_header){.dst = 1 + (txn - round) % 3, .tag = txn - round};
		if (fw_random_chance(random, 0.5))
			fw_request_read(txn, address, FW_BLOCK);
		else
			fw_request_write(txn, address, FW_BLOCK);
		for (unsigned int at = 0; at < FW_BLOCK; at += sizeof(uint64_t))
			fw_store64(txn->payload + at, fw_random_next(random));
		fw_encoder_add(encoder, txn, time);
	}
	for (struct fw_txn *txn = round; txn < round + ROUND_REQUESTS; txn++) {
		fw_txn_answer(txn, FW_STATUS_OK);
		fw_encoder_add(encoder, txn, time);
	}
}

static int
write_capture(struct workbench *work, fw_time duration, struct fw_error *error)
{
	struct fw_capture_writer *writer = fw_capture_writer_open_ethernet(work->capture, error);
	struct fw_random random = {1};
	struct fw_encoder *encoder;
	struct stat status;

	if (writer == NULL)
		return -1;
	encoder = fw_encoder_create(writer, FW_DEFAULT_MTU);
	for (uint64_t round = 0; round < FW_MIN(duration / ROUND_TIME, MOST_ROUNDS); round++)
		add_round(encoder, &random, round * FW_US);
	fw_encoder_finish(encoder);
	if (fw_capture_writer_close(writer, error) < 0)
		return -1;
	if (stat(work->capture, &status) < 0)
		return fw_fail(error, "%s: %s", work->capture, strerror(errno));
	work->megabytes = (double)status.st_size / 1e6;
	return 0;
}

/* Returns 0, or an errno value if it could not be started, or -1 if it failed. */
static int
run_quietly(const char *const *words)
{
	posix_spawn_file_actions_t actions;
	int cause, status = 0;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	cause = posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (cause != 0)
		return cause;
	return waitpid(child, &status, 0) == child && status == 0 ? 0 : -1;
}

static int
time_program(const struct workbench *work, const char *const *words, double *speed,
	     struct fw_error *error)
{
	const fw_time start = fw_kernel_time(CLOCK_MONOTONIC);
	const int cause = run_quietly(words);

	*speed = work->megabytes * FW_SECOND / (double)(fw_kernel_time(CLOCK_MONOTONIC) - start);
	if (cause == 0)
		return 0;
	return fw_fail(error, "%s: %s", words[0], cause > 0 ? strerror(cause) : "it failed");
}

static int
measure_decode(const struct bench *bench FW_UNUSED, const void *context, double *speed,
	       struct fw_error *error)
{
	const struct workbench *work = context;

	return time_program(work, (const char *[]){work->program, "decode", work->capture, NULL},
			    speed, error);
}

static int
measure_tshark(const struct bench *bench FW_UNUSED, const void *context, double *speed,
	       struct fw_error *error)
{
	const struct workbench *work = context;

	return time_program(
		work,
		(const char *[]){"tshark", "-n", "-X", work->script, "-r", work->capture, NULL},
		speed, error);
}

/* The build keeps a copy of the dissector near the program, and so does an installation. */
static int
find_dissector(struct workbench *work, struct fw_error *error)
{
	static const char *const places[] = {"app", "../share/flitway"};

	work->program = realpath("/proc/self/exe", NULL);
	for (size_t index = 0; index < FW_COUNT(places) && work->program != NULL; index++) {
		free(work->script);
		work->script = fw_format("lua_script:%.*s/%s/flitway.lua",
					 (int)(strrchr(work->program, '/') - work->program),
					 work->program, places[index]);
		if (access(strchr(work->script, ':') + 1, R_OK) == 0)
			return 0;
	}
	return fw_fail(error, "decode: the dissector, flitway.lua, is not installed");
}

int
bench_decode(struct bench *bench, struct fw_error *error)
{
	struct workbench work = {0};
	const struct bench_case text = {
		.name = "decode",
		.unit = "MB/s",
		.baseline = "tshark with flitway.lua",
		.measure = measure_decode,
		.measure_baseline = measure_tshark,
		.context = &work,
	};
	int descriptor, result;

	if (!bench_is_named(bench) &&
	    run_quietly((const char *[]){"tshark", "--version", NULL}) == ENOENT) {
		fputs("flitway: decode is left out: its baseline, tshark, is not installed\n",
		      stderr);
		return 0;
	}
	descriptor = fw_temporary_file(error);
	if (descriptor < 0)
		return -1;
	/* It has no other name, so nothing is left behind however this ends. */
	work.capture = fw_format("/proc/%d/fd/%d", getpid(), descriptor);
	result = find_dissector(&work, error) || write_capture(&work, bench->duration, error)
			 ? -1
			 : bench_compare(bench, &text, error);
	close(descriptor);
	free(work.capture);
	free(work.program);
	free(work.script);
	return result;
}
