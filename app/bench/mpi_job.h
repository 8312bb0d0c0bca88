/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What `bench mpi` asks of its ranks. It writes a round to one pipe, once for each rank, and rank 0
 * answers on its standard output. For the main thread.
 */
#pragma once

#include "base/common.h"

#define JOB_RANKS 4
#define JOB_TIMEOUT_SECONDS 60

/* The nanoseconds that the slowest rank took. It is text, since mpirun may use a terminal. */
#define JOB_ANSWER_FORMAT "%019.0f\n"
#define JOB_ANSWER_BYTES 20

enum job_collective {
	JOB_ALL_REDUCE,
	JOB_REDUCE,
	JOB_REDUCE_SCATTER,
	JOB_BROADCAST,
	JOB_ALL_GATHER,
	JOB_BARRIER,
	JOB_COLLECTIVES,
};

enum job_type {
	JOB_FP32,
	JOB_FP64,
	JOB_INT32,
	JOB_BF16, /* only for an all-reduce through libflitway */
	JOB_TYPES,
};

enum job_path {
	JOB_PRELOAD,
	JOB_OPEN_MPI,
	JOB_LIBRARY, /* the pod's next JOB_RANKS accelerators */
};

struct job_round {
	enum job_collective collective;
	enum job_type type;
	enum job_path path;
	bool nonblocking;
	uint32_t count; /* elements; of one rank's part, where a buffer has one for each */
	uint32_t calls;
	uint32_t seed;
};

static inline uint32_t
job_type_size(enum job_type type)
{
	return type == JOB_FP64 ? 8 : type == JOB_BF16 ? 2 : 4;
}

/* Of the larger buffer. */
static inline uint32_t
job_parts(enum job_collective collective)
{
	return collective == JOB_REDUCE_SCATTER || collective == JOB_ALL_GATHER ? JOB_RANKS : 1;
}
