/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench forward`: the payload that one switch core delivers in a second of its own time. It runs
 * on the main thread.
 */
#include "forward.h"

#include "pod/pod.h"

/* Each transaction goes to another target than the last, so none comes in a run. */
#define SCATTERED ", \"burst\": 1"
/* With many ports, the usual span leaves each sender one place in a target, and so no runs. */
#define LONG_WRITES "\"type\": \"write\", \"span\": \"2MiB\""
#define READS(size) "\"type\": \"read\", \"span\": \"64KiB\", \"size\": " #size

static const struct row {
	const char *name;
	struct forward_case item;
	const char
		*beside; /* what the first row is to it, as its baseline; NULL: that is the floor */
} rows[] = {
	{"forward", {0}, NULL},
	{"forward/scattered", {.workload = FORWARD_WRITES(256) SCATTERED}, NULL},
	{"forward/default-credits", {.credits = FW_DEFAULT_CREDITS}, NULL},
	{"forward/96-credits", {.credits = 96}, NULL},
	{"forward/write-64", {.workload = FORWARD_WRITES(64)}, NULL},
	{"forward/write-64-scattered", {.workload = FORWARD_WRITES(64) SCATTERED}, NULL},
	{"forward/read-256", {.workload = READS(256)}, NULL},
	{"forward/read-64", {.workload = READS(64)}, NULL},
	{"forward/atomic", {.workload = "\"type\": \"atomic\""}, NULL},
	{"forward/mtu-1500", {.mtu = 1500}, NULL},
	{"forward/mtu-1500-write-64", {.mtu = 1500, .workload = FORWARD_WRITES(64)}, NULL},
	{"forward/2-ports", {.ports = 2}, "4 ports"},
	{"forward/16-ports", {.ports = 16}, "4 ports"},
	{"forward/64-ports", {.ports = 64}, "4 ports"},
	{"forward/256-ports", {.ports = 256}, "4 ports"},
	{"forward/256-ports-runs", {.ports = 256, .workload = LONG_WRITES}, "4 ports"},
	{"forward/idle-ports",
	 {.ports = 256,
	  .workload = FORWARD_WRITES(256) ", \"from\": \"gpu[0-3]\", \"to\": \"gpu[0-3]\""},
	 "the same 4 ports without 252 idle ones"},
	{"forward/sampled", {.sampling = 10 * FW_US}, "without telemetry every 10us"},
};

static int
measure_first_row(const struct bench *bench, const void *context FW_UNUSED, double *gbps,
		  struct fw_error *error)
{
	return forward_measure(bench, &rows[0].item, gbps, error);
}

static int
compare(struct bench *bench, const struct row *row, struct fw_error *error)
{
	const struct bench_case item = {
		.name = row->name,
		.unit = "Gb/s",
		.baseline = row->beside ?: "check CRC, copy, make CRC",
		.measure = forward_measure,
		.measure_baseline = row->beside != NULL ? measure_first_row : forward_measure_floor,
		.context = &row->item,
	};

	return bench_compare(bench, &item, error);
}

int
bench_forward_encrypted(struct bench *bench, const char *name, struct fw_error *error)
{
	return compare(bench, &(struct row){name, {.encrypted = true}, "plain traffic"}, error);
}

int
bench_forward(struct bench *bench, struct fw_error *error)
{
	if (!bench_is_named(bench))
		return compare(bench, &rows[0], error);
	for (size_t index = 0; index < FW_COUNT(rows); index++) {
		if (compare(bench, &rows[index], error) < 0)
			return -1;
	}
	return bench_forward_encrypted(bench, "forward/encrypted", error);
}
