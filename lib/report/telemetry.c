/* SPDX-License-Identifier: Apache-2.0 */
#include "report/telemetry.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "base/system.h"
#include "files/folders.h"
#include "report/csv.h"
#include "report/page/page.h"
#include "runtime/local_runtime.h"

#define COLLECTING_PERIOD (10 * FW_MS)
/* A ring outlasts a collector that is this late, as long as all rings fit in the budget. */
#define RING_TIME (200 * FW_MS)
#define SAMPLE_BUDGET (1 << 19)
#define FEWEST_ROUNDS 15
#define TAKING_BURST 1024

struct fw_telemetry {
	struct fw_telemetry_options options;
	struct fw_runtime *runtime;
	struct fw_sampler *samplers; /* by context */
	uint32_t sampler_count;
	struct fw_sample *batch;
	size_t batch_capacity;
	struct fw_csv *csv; /* NULL if there is none, or it has failed */
	bool csv_failed;
	struct fw_error csv_error;
	struct fw_history *history; /* NULL if there is no page, as is `page` */
	FILE *page;
	bool has_collector;
	pthread_t collector;
	sem_t stop;
};

static int
earlier_first(const void *first, const void *second)
{
	const struct fw_sample *a = first, *b = second;

	if (a->interval != b->interval)
		return a->interval < b->interval ? -1 : 1;
	return a->port - b->port;
}

/* Returns how many samples the batch then holds: at most what the rings do. */
static size_t
empty_rings(struct fw_telemetry *telemetry)
{
	size_t count = 0;

	for (uint32_t index = 0; index < telemetry->sampler_count; index++) {
		struct fw_sampler *sampler = &telemetry->samplers[index];
		const size_t enough = count + SAMPLE_BUDGET;
		uint32_t taken;

		do {
			if (count + TAKING_BURST > telemetry->batch_capacity) {
				telemetry->batch_capacity = 2 * count + TAKING_BURST;
				telemetry->batch =
					fw_realloc(telemetry->batch, telemetry->batch_capacity,
						   sizeof(*telemetry->batch));
			}
			taken = fw_mailbox_take(&sampler->ring, telemetry->batch + count,
						TAKING_BURST);
			count += taken;
		} while (taken == TAKING_BURST && count < enough);
	}
	return count;
}

static void
note_csv_failure(struct fw_telemetry *telemetry)
{
	telemetry->csv_failed = true;
	fw_fail(&telemetry->csv_error, "cannot write %s: %s", telemetry->options.csv,
		strerror(errno));
}

static void
write_rows(struct fw_telemetry *telemetry, size_t count)
{
	struct fw_error warning;

	qsort(telemetry->batch, count, sizeof(*telemetry->batch), earlier_first);
	if (fw_csv_write(telemetry->csv, telemetry->batch, count) == 0)
		return;
	note_csv_failure(telemetry);
	fw_csv_close(telemetry->csv);
	telemetry->csv = NULL;
	fw_fail(&warning, "%s; the telemetry ends here, and the run goes on",
		telemetry->csv_error.text);
	if (telemetry->options.warn != NULL)
		telemetry->options.warn(warning.text);
}

static void
collect(struct fw_telemetry *telemetry)
{
	const size_t count = empty_rings(telemetry);

	for (size_t index = 0; index < count && telemetry->history != NULL; index++)
		fw_history_add(telemetry->history, &telemetry->batch[index]);
	if (telemetry->csv != NULL)
		write_rows(telemetry, count);
}

/* While no context runs. With the sleepers' samples too, the rows are in order across batches. */
static void
collect_until(struct fw_sampler *filled, fw_time now)
{
	struct fw_telemetry *telemetry = filled->owner;

	for (uint32_t index = 0; index < telemetry->sampler_count; index++) {
		fw_sampler_catch_up(&telemetry->samplers[index],
				    fw_local_context(telemetry->runtime->contexts[index]), now);
		telemetry->samplers[index].rounds = 0;
	}
	collect(telemetry);
}

static void *
run_collector(void *context)
{
	struct fw_telemetry *telemetry = context;
	struct timespec until;

	do {
		const fw_time next = fw_kernel_time(CLOCK_MONOTONIC) + COLLECTING_PERIOD;

		collect(telemetry);
		until = (struct timespec){(time_t)(next / FW_SECOND), (long)(next % FW_SECOND)};
	} while (sem_clockwait(&telemetry->stop, CLOCK_MONOTONIC, &until) < 0);
	return NULL;
}

static int
start_collector(struct fw_telemetry *telemetry, struct fw_error *error)
{
	const sigset_t signals = fw_signals_block();
	const int cause = pthread_create(&telemetry->collector, NULL, run_collector, telemetry);

	fw_signals_restore(&signals);
	if (cause != 0)
		return fw_fail(error, "cannot start the telemetry's thread: %s", strerror(cause));
	pthread_setname_np(telemetry->collector, "fw-telemetry");
	telemetry->has_collector = true;
	return 0;
}

static void
stop_collector(struct fw_telemetry *telemetry)
{
	if (!telemetry->has_collector)
		return;
	sem_post(&telemetry->stop);
	pthread_join(telemetry->collector, NULL);
	telemetry->has_collector = false;
}

/* Returns a descriptor. What the file held is still there. */
static int
open_output(const char *path, struct fw_error *error)
{
	char *copy = fw_format("%s", path);
	int descriptor = -1;

	if (access(path, F_OK) == 0 || fw_make_folders(dirname(copy), error) == 0) {
		descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
		if (descriptor < 0)
			fw_fail(error, "cannot write %s: %s", path, strerror(errno));
	}
	free(copy);
	return descriptor;
}

static int
empty_output(int descriptor, const char *path, struct fw_error *error)
{
	/* A pipe or a device has nothing to lose, and says so with EINVAL. */
	if (path == NULL || ftruncate(descriptor, 0) == 0 || errno == EINVAL)
		return 0;
	return fw_fail(error, "cannot replace %s: %s", path, strerror(errno));
}

/* An old file is emptied only once both have opened. */
static int
open_outputs(struct fw_telemetry *telemetry, struct fw_error *error)
{
	const struct fw_telemetry_options *options = &telemetry->options;
	int csv = -1, page = -1;

	if (options->csv != NULL) {
		if ((csv = open_output(options->csv, error)) < 0)
			return -1;
		telemetry->csv = fw_csv_create(csv, telemetry->runtime->pod, options->interval);
	}
	if (options->page != NULL) {
		if ((page = open_output(options->page, error)) < 0)
			return -1;
		if ((telemetry->page = fdopen(page, "w")) == NULL) {
			close(page);
			return fw_fail(error, "cannot write %s: out of memory", options->page);
		}
		telemetry->history = fw_history_create(telemetry->runtime, options->interval);
	}
	if (empty_output(csv, options->csv, error) < 0)
		return -1;
	return empty_output(page, options->page, error);
}

static uint32_t
ring_rounds(const struct fw_telemetry *telemetry)
{
	const uint64_t wanted = RING_TIME / telemetry->options.interval;
	uint64_t ports = 1, affordable;

	for (uint32_t index = 0; index < telemetry->runtime->context_count; index++)
		ports += telemetry->runtime->contexts[index]->end_count;
	affordable = FW_MIN(wanted, SAMPLE_BUDGET / ports);
	return telemetry->options.simulated ? FEWEST_ROUNDS : FW_MAX(affordable, FEWEST_ROUNDS);
}

static void
attach_samplers(struct fw_telemetry *telemetry)
{
	const uint32_t rounds = ring_rounds(telemetry);

	telemetry->sampler_count = telemetry->runtime->context_count;
	telemetry->samplers = fw_calloc(telemetry->sampler_count, sizeof(*telemetry->samplers));
	for (uint32_t index = 0; index < telemetry->sampler_count; index++) {
		struct fw_sampler *sampler = &telemetry->samplers[index];

		fw_sampler_attach(sampler, fw_local_context(telemetry->runtime->contexts[index]),
				  telemetry->options.interval, rounds);
		sampler->owner = telemetry;
		sampler->filled = telemetry->options.simulated ? collect_until : NULL;
	}
}

struct fw_telemetry *
fw_telemetry_start(struct fw_runtime *runtime, const struct fw_telemetry_options *options,
		   struct fw_error *error)
{
	struct fw_telemetry *telemetry = fw_calloc(1, sizeof(*telemetry));

	telemetry->options = *options;
	telemetry->runtime = runtime;
	sem_init(&telemetry->stop, 0, 0);
	if (open_outputs(telemetry, error) == 0) {
		attach_samplers(telemetry);
		if (options->simulated || start_collector(telemetry, error) == 0)
			return telemetry;
		for (uint32_t index = 0; index < runtime->context_count; index++)
			fw_local_context(runtime->contexts[index])->probe = NULL;
		fw_local_runtime(runtime)->lives.before_restart = NULL;
	}
	fw_telemetry_destroy(telemetry);
	return NULL;
}

/* Ends the interval that each context is in. */
static struct fw_sample_losses
collect_the_rest(struct fw_telemetry *telemetry)
{
	struct fw_sample_losses losses = {0};

	collect(telemetry);
	for (uint32_t index = 0; index < telemetry->sampler_count; index++) {
		struct fw_sampler *sampler = &telemetry->samplers[index];

		fw_sampler_catch_up(sampler, fw_local_context(telemetry->runtime->contexts[index]),
				    sampler->probe.at);
		losses.ring_full += sampler->losses.ring_full;
		losses.worker_late += sampler->losses.worker_late;
	}
	collect(telemetry);
	return losses;
}

static int
write_page(struct fw_telemetry *telemetry, struct fw_error *error)
{
	const struct fw_results *results = fw_runtime_results(telemetry->runtime);
	bool failed;

	fw_history_end(telemetry->history, results->duration);
	fw_page_write(results, telemetry->history, telemetry->page);
	failed = ferror(telemetry->page);
	failed |= fclose(telemetry->page) != 0;
	telemetry->page = NULL;
	if (failed)
		return fw_fail(error, "cannot write %s: %s", telemetry->options.page,
			       strerror(errno));
	return 0;
}

int
fw_telemetry_finish(struct fw_telemetry *telemetry, struct fw_sample_losses *losses,
		    struct fw_error *error)
{
	stop_collector(telemetry);
	*losses = collect_the_rest(telemetry);
	if (fw_csv_close(telemetry->csv) < 0)
		note_csv_failure(telemetry);
	telemetry->csv = NULL;
	if (telemetry->history != NULL) {
		telemetry->history->losses = *losses;
		if (write_page(telemetry, error) < 0)
			return -1;
	}
	if (telemetry->csv_failed)
		return fw_fail(error, "%s", telemetry->csv_error.text);
	return 0;
}

void
fw_telemetry_destroy(struct fw_telemetry *telemetry)
{
	if (telemetry == NULL)
		return;
	stop_collector(telemetry);
	sem_destroy(&telemetry->stop);
	for (uint32_t index = 0; index < telemetry->sampler_count; index++)
		fw_sampler_free(&telemetry->samplers[index]);
	if (telemetry->page != NULL)
		fclose(telemetry->page);
	fw_csv_close(telemetry->csv);
	fw_history_destroy(telemetry->history);
	free(telemetry->samplers);
	free(telemetry->batch);
	free(telemetry);
}
