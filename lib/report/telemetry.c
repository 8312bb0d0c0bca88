/* SPDX-License-Identifier: Apache-2.0 */
/* Collects the workers' samples, on a thread of its own, or in `sim` on the only one. */
#include "report/telemetry.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "base/system.h"
#include "files/output_file.h"
#include "files/writer.h"
#include "report/page/page.h"

#define COLLECTING_PERIOD (10 * FW_MS)
/* A ring outlasts a collector that is this late, as long as all rings fit in the budget. */
#define RING_TIME (200 * FW_MS)
#define SAMPLE_BUDGET (1 << 19)
#define FEWEST_ROUNDS 15

#define HEADING "time_us,link,node,tx_bytes,rx_bytes,queue,credit_stalls,starved,lost\n"
#define MOST_DIGITS 20
/* Three names, and nine numbers. */
#define LONGEST_ROW (3 * (FW_MAX_NAME + 1) + 9 * (MOST_DIGITS + 1))

struct fw_telemetry {
	struct fw_telemetry_options options;
	struct fw_runtime *runtime;
	struct fw_sampler *samplers; /* by context */
	uint32_t sampler_count;
	struct fw_sample *batch;    /* with room for all that the rings hold */
	struct fw_writer *csv;	    /* or NULL */
	struct fw_history *history; /* NULL if there is no page */
	int page;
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

/* printf() would not keep up with a busy switch at one microsecond. */
static char *
put_number(char *out, uint64_t value, int fewest_digits)
{
	char digits[MOST_DIGITS];
	int count = 0;

	for (; value > 0 || count < fewest_digits; value /= 10)
		digits[count++] = (char)('0' + value % 10);
	while (count > 0)
		*out++ = digits[--count];
	return out;
}

/* A pod's names are letters, digits and hyphens, so no field needs quotes. */
static void
write_row(struct fw_writer *file, const struct fw_pod *pod, fw_time interval,
	  const struct fw_sample *sample)
{
	const struct fw_pod_link *link = &pod->links[sample->port / 2];
	const fw_time time = sample->interval * interval;
	const uint64_t fields[] = {
		(uint64_t)sample->sent * FW_FLIT,
		(uint64_t)sample->received * FW_FLIT,
		sample->queue,
		sample->credit_stalls,
		sample->starved,
		sample->lost,
	};
	char row[LONGEST_ROW], *out = put_number(row, time / FW_US, 1);

	if (interval % FW_US != 0) {
		*out++ = '.';
		out = put_number(out, time % FW_US, 3);
	}
	*out++ = ',';
	out = stpcpy(out, link->name);
	*out++ = ',';
	out = stpcpy(out, pod->nodes[link->nodes[sample->port % 2]].name);
	for (size_t field = 0; field < FW_COUNT(fields); field++) {
		*out++ = ',';
		out = put_number(out, fields[field], 1);
	}
	*out++ = '\n';
	fw_writer_add(file, row, out - row);
}

static void
write_rows(struct fw_telemetry *telemetry, size_t count)
{
	struct fw_error warning;

	qsort(telemetry->batch, count, sizeof(*telemetry->batch), earlier_first);
	for (size_t index = 0; index < count; index++)
		write_row(telemetry->csv, telemetry->runtime->pod, telemetry->options.interval,
			  &telemetry->batch[index]);
	if (fw_writer_watch(telemetry->csv, &warning) < 0 && telemetry->options.warn != NULL) {
		fw_error_append(&warning, "; the telemetry ends here, and the run goes on");
		telemetry->options.warn(warning.text);
	}
}

static void
collect(struct fw_telemetry *telemetry)
{
	size_t count = 0;

	for (uint32_t index = 0; index < telemetry->sampler_count; index++) {
		struct fw_sampler *sampler = &telemetry->samplers[index];

		count += fw_mailbox_take(&sampler->ring, telemetry->batch + count,
					 sampler->ring_slots);
	}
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
				    telemetry->runtime->contexts[index], now);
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
		until = fw_timespec(next);
	} while (sem_clockwait(&telemetry->stop, CLOCK_MONOTONIC, &until) < 0);
	return NULL;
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

/* An old file is emptied only once both have opened. */
static int
open_outputs(struct fw_telemetry *telemetry, struct fw_error *error)
{
	const struct fw_telemetry_options *options = &telemetry->options;
	int csv = -1;

	if ((options->page != NULL &&
	     (telemetry->page = fw_lock_output(options->page, error)) < 0) ||
	    (options->csv != NULL && (csv = fw_open_output(options->csv, error)) < 0))
		return -1;
	if (csv >= 0) {
		if ((telemetry->csv =
			     fw_writer_start(csv, options->csv, FW_WRITER_PROMPT, error)) == NULL)
			return -1;
		fw_writer_add(telemetry->csv, HEADING, strlen(HEADING));
	}
	if (options->page == NULL)
		return 0;
	telemetry->history = fw_history_create(telemetry->runtime, options->interval);
	return fw_empty_output(telemetry->page, options->page, error);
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
	size_t slots = 0;

	telemetry->sampler_count = telemetry->runtime->context_count;
	telemetry->samplers = fw_calloc(telemetry->sampler_count, sizeof(*telemetry->samplers));
	for (uint32_t index = 0; index < telemetry->sampler_count; index++) {
		struct fw_sampler *sampler = &telemetry->samplers[index];

		sampler->began_at = &telemetry->runtime->began_at;
		fw_sampler_attach(sampler, telemetry->runtime->contexts[index],
				  telemetry->options.interval, rounds);
		sampler->owner = telemetry;
		sampler->filled = telemetry->options.simulated ? collect_until : NULL;
		slots += sampler->ring_slots;
	}
	telemetry->batch = fw_realloc(NULL, slots, sizeof(*telemetry->batch));
}

struct fw_telemetry *
fw_telemetry_start(struct fw_runtime *runtime, const struct fw_telemetry_options *options,
		   struct fw_error *error)
{
	struct fw_telemetry *telemetry = fw_calloc(1, sizeof(*telemetry));

	telemetry->options = *options;
	telemetry->runtime = runtime;
	telemetry->page = -1;
	sem_init(&telemetry->stop, 0, 0);
	if (open_outputs(telemetry, error) == 0) {
		attach_samplers(telemetry);
		telemetry->has_collector = !options->simulated &&
					   fw_thread_start(&telemetry->collector, "fw-telemetry",
							   run_collector, telemetry, error) == 0;
		if (options->simulated || telemetry->has_collector)
			return telemetry;
		for (uint32_t index = 0; index < runtime->context_count; index++)
			runtime->contexts[index]->probe = NULL;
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

		fw_sampler_catch_up(sampler, telemetry->runtime->contexts[index],
				    sampler->probe.at);
		losses.ring_full += sampler->losses.ring_full;
		losses.worker_late += sampler->losses.worker_late;
	}
	collect(telemetry);
	return losses;
}

int
fw_telemetry_write_page(struct fw_telemetry *telemetry, struct fw_error *error)
{
	const struct fw_results *results = telemetry->runtime->results;
	bool failed = true;
	FILE *out;

	if (telemetry->history == NULL)
		return 0;
	fw_history_end(telemetry->history, results->duration);
	out = fdopen(telemetry->page, "w");
	if (out != NULL) {
		telemetry->page = -1;
		fw_page_write(results, telemetry->history, out);
		failed = ferror(out);
		failed |= fclose(out) != 0;
	}
	return failed ? fw_cannot_write(telemetry->options.page, errno, error) : 0;
}

int
fw_telemetry_finish(struct fw_telemetry *telemetry, struct fw_sample_losses *losses,
		    struct fw_error *error)
{
	int result;

	stop_collector(telemetry);
	*losses = collect_the_rest(telemetry);
	result = fw_writer_close(telemetry->csv, error);
	telemetry->csv = NULL;
	if (telemetry->history != NULL)
		telemetry->history->losses = *losses;
	return result;
}

void
fw_telemetry_destroy(struct fw_telemetry *telemetry)
{
	struct fw_error ignored;

	if (telemetry == NULL)
		return;
	stop_collector(telemetry);
	sem_destroy(&telemetry->stop);
	for (uint32_t index = 0; index < telemetry->sampler_count; index++)
		fw_sampler_free(&telemetry->samplers[index]);
	fw_close(&telemetry->page);
	fw_writer_close(telemetry->csv, &ignored);
	fw_history_destroy(telemetry->history);
	free(telemetry->samplers);
	free(telemetry->batch);
	free(telemetry);
}
