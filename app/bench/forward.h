/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The rig that measures a switch. Real accelerators make and verify the traffic. They take turns
 * with the switch, and the clock runs for the whole of the switch's poll loop. Each core of the
 * switch has a thread.
 */
#pragma once

#include <stdatomic.h>

#include "bench.h"
#include "pod/pod.h"

#define FORWARD_WRITES(size) "\"type\": \"write\", \"span\": \"64KiB\", \"size\": " #size

/* Accelerators gpu0 and up around switch sw0. All zero will do, and gives what is noted here. */
struct forward_case {
	const char *workload; /* its keys, as JSON: 256-byte writes from each to all others */
	uint32_t ports;	      /* 4 */
	uint32_t mtu;	      /* 9000 */
	uint32_t credits;     /* FW_DEFAULT_CREDITS */
	uint32_t cores;	      /* of each switch: 1 */
	uint32_t planes;      /* 1. Each has a switch, which every accelerator is linked to */
	uint32_t threads;     /* one for each core of each switch. Several get a CPU each */
	bool encrypted;
	fw_time sampling; /* telemetry's interval: none */
};

/*
 * For a bench_case whose context is a forward_case: the Gb/s of payload that is delivered for the
 * switch's own time. Fails unless all of it arrived intact.
 */
int forward_measure(const struct bench *bench, const void *context, double *gbps,
		    struct fw_error *error);

/* What a run on several CPUs has met. It starts as zero. */
struct forward_conditions {
	struct {
		atomic_bool is_away FW_ALIGNED;
	} lines[FW_MAX_CORES];
	uint64_t ping_pongs, within_l3;
	double total_ns;      /* for a cache line to pass one way, to the furthest CPU */
	atomic_bool lost_cpu; /* a thread did, for long enough to have kept the others waiting */
};

/* Makes one ping-pong. Each thread of forward_on_cpus() calls it at the same point. */
void forward_ping_pong(struct forward_conditions *met, uint32_t number, uint32_t threads);

/* As forward_measure(). With several threads, it makes a ping-pong before each timed turn. */
int forward_measure_probing(const struct bench *bench, const struct forward_case *item,
			    struct forward_conditions *met, double *gbps, struct fw_error *error);

static inline uint32_t
forward_threads(const struct forward_case *item)
{
	return item->threads ?: (item->cores ?: 1) * (item->planes ?: 1);
}

/* The least that any switch does to a flit: check its CRC, copy it, and make a new CRC. */
int forward_measure_floor(const struct bench *bench, const void *context, double *gbps,
			  struct fw_error *error);

/*
 * Calls `work` with each number below `count` at once, 0 on this thread, and waits for all. If
 * there are several, each has one of the benchmark's CPUs. After a failure none has been called.
 */
int forward_on_cpus(const struct bench *bench, uint32_t count,
		    void (*work)(void *context, uint32_t number), void *context,
		    struct fw_error *error);

/* Reports, by this name, the switch's rate for encrypted traffic beside that for plain. */
int bench_forward_encrypted(struct bench *bench, const char *name, struct fw_error *error);
