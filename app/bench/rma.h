/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The processes of `bench rma`. An initiator and a target are the same program for both transports.
 * Each takes messages on its standard input, and answers on its standard output. For the main
 * thread.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

#define RMA_LIBRARY "libflitway.so.0"
#define RMA_TIMEOUT (20 * FW_SECOND)

enum rma_role {
	RMA_TARGET,
	RMA_RELAY,
	RMA_INITIATOR,
	RMA_ROLES,
};

enum rma_verb {
	RMA_WRITE,
	RMA_READ,
	RMA_ATOMIC, /* adds 1 to a word of 8 bytes, and fetches what it was */
};

struct rma_operation {
	enum rma_verb verb;
	uint32_t offset; /* in the target's memory */
	uint32_t length;
};

/* The first message. The answer is the `port` for the next role, once this one is ready. */
struct rma_setup {
	enum rma_role role;
	bool over_tcp;
	struct rma_operation operation;
	uint32_t buffer_offset; /* from the start of the initiator's page */
	uint16_t port;		/* TCP: where the role before this one listens */
	int pod_file;		/* libflitway: a descriptor from bench_file() */
	char library[PATH_MAX];
};

enum rma_step {
	RMA_FILL,
	RMA_REPEAT,
	RMA_VERIFY,
};

/* Every later message, and its answer. */
struct rma_round {
	enum rma_step step;
	uint64_t seed;	  /* of the bytes that both sides start with */
	fw_time duration; /* RMA_REPEAT lasts at least this long, and answers with what it took */
	uint64_t count;	  /* of the operations that it made */
};

/* A process uses one transport once, and never closes it. */
struct rma_transport {
	/* Serves the memory from another thread. */
	int (*serve)(struct rma_setup *setup, uint8_t *memory, size_t size, struct fw_error *error);
	int (*connect)(const struct rma_setup *setup, struct fw_error *error);
	/* Blocks until the operation has ended at the target. */
	int (*perform)(const struct rma_operation *operation, void *buffer, struct fw_error *error);
};

extern const struct rma_transport rma_library, rma_tcp;

/* Passes one connection on to `port`, from other threads, and sets that to where it listens. */
int rma_tcp_relay(uint16_t *port, struct fw_error *error);

/* Plays the role that the first message gives, until its input ends. */
int rma_process_run(struct fw_error *error);
