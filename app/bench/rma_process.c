/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A process of `bench rma`, which fills its memory, repeats an operation, and verifies the outcome
 * as separate steps. It runs on the main thread.
 */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/kernel_time.h"
#include "base/random.h"
#include "rma.h"

/* Bytes after those that an operation may touch. They are verified too, as are those before. */
#define MARGIN 512

struct process {
	struct rma_setup setup;
	const struct rma_transport *transport;
	uint8_t *memory;
	size_t size;
	size_t offset; /* of the operation's bytes in `memory` */
};

/* The bytes that a role starts a round with, counted from the start of the operation's. */
static uint64_t
first_word(const struct rma_round *round, enum rma_role role, int64_t at)
{
	return fw_mix(round->seed + at * RMA_ROLES + role);
}

/* What the role's memory holds when `count` operations have been made. */
static uint64_t
word_after(const struct process *process, const struct rma_round *round, int64_t at)
{
	const struct rma_operation *operation = &process->setup.operation;
	const enum rma_role role = process->setup.role;
	const int64_t left = (int64_t)operation->length - at;
	uint64_t word, mask;

	if (round->count == 0 || at < 0 || left <= 0)
		return first_word(round, role, at);
	word = first_word(round, operation->verb == RMA_WRITE ? RMA_INITIATOR : RMA_TARGET, at);
	if (operation->verb == RMA_ATOMIC)
		return word + round->count - (role == RMA_INITIATOR);
	if (left >= (int64_t)sizeof(word))
		return word;
	mask = (UINT64_C(1) << 8 * left) - 1;
	return (word & mask) | (first_word(round, role, at) & ~mask);
}

static int
fill_or_verify(const struct process *process, const struct rma_round *round, struct fw_error *error)
{
	for (size_t place = process->offset % sizeof(uint64_t);
	     place + sizeof(uint64_t) <= process->size; place += sizeof(uint64_t)) {
		const int64_t at = (int64_t)(place - process->offset);
		const uint64_t word = word_after(process, round, at);

		if (round->step == RMA_FILL)
			fw_store64(process->memory + place, word);
		else if (fw_load64(process->memory + place) != word)
			return fw_fail(error, "the %s has wrong bytes at offset %jd",
				       process->setup.role == RMA_TARGET ? "target" : "initiator",
				       (intmax_t)at);
	}
	return 0;
}

static int
repeat(const struct process *process, struct rma_round *round, struct fw_error *error)
{
	const fw_time start = fw_kernel_time(CLOCK_MONOTONIC), least = round->duration;

	do {
		if (process->transport->perform(&process->setup.operation,
						process->memory + process->offset, error) < 0)
			return -1;
		round->count++;
		round->duration = fw_kernel_time(CLOCK_MONOTONIC) - start;
	} while (round->duration < least);
	return 0;
}

static int
set_up(struct process *process, struct fw_error *error)
{
	struct rma_setup *setup = &process->setup;

	if (setup->role == RMA_RELAY)
		return rma_tcp_relay(&setup->port, error);
	process->transport = setup->over_tcp ? &rma_tcp : &rma_library;
	process->offset =
		setup->role == RMA_TARGET ? setup->operation.offset : setup->buffer_offset;
	process->size = process->offset + setup->operation.length + MARGIN;
	if ((process->memory = fw_reserve(process->size, error)) == NULL)
		return -1;
	if (setup->role == RMA_TARGET)
		return process->transport->serve(setup, process->memory, process->size, error);
	return process->transport->connect(setup, error);
}

static bool
hear(void *message, size_t size)
{
	return recv(STDIN_FILENO, message, size, MSG_WAITALL) == (ssize_t)size;
}

static bool
answer(const void *message, size_t size)
{
	return write(STDOUT_FILENO, message, size) == (ssize_t)size;
}

int
rma_process_run(struct fw_error *error)
{
	struct process process = {0};
	struct rma_round round;
	bool is_heard;

	if (!hear(&process.setup, sizeof(process.setup)))
		return fw_fail(error, "rma: only the benchmark itself can start its processes");
	if (set_up(&process, error) < 0)
		return -1;
	is_heard = answer(&process.setup.port, sizeof(process.setup.port));
	while (is_heard && hear(&round, sizeof(round))) {
		if ((round.step == RMA_REPEAT ? repeat(&process, &round, error)
					      : fill_or_verify(&process, &round, error)) < 0)
			return -1;
		is_heard = answer(&round, sizeof(round));
	}
	return 0;
}
