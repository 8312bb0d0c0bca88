/* SPDX-License-Identifier: Apache-2.0 */
/* One rank's reads, writes and atomics to another, each checked against the model. */
#include <stdio.h>

#include "base/alloc.h"
#include "chaos/model.h"

#define READ_ADDRESS (UINT64_C(1) << 32)
#define FLOW_ADDRESS (UINT64_C(2) << 32)
#define READ_WORDS (32 << 10)
#define LONGEST_READ 512 /* words */
#define MOST_AT_ONCE 12
#define INCARNATION_BITS 16
#define TIMEOUT (60 * FW_SECOND)

enum kind {
	READ,
	WRITE,
	ATOMIC,
	KINDS,
};

struct operation {
	enum kind kind;
	uint32_t place, words; /* the first word that is read; or the slot, or the atomic's word */
	uint32_t first_incarnation; /* of the target, that can answer */
	struct flitway_request *request;
	int status;
	uint64_t data[LONGEST_READ];
};

struct flow {
	struct activity *activity;
	int target;
	struct flow_memory *memory;
	struct flow_records *records;
	uint64_t address; /* of `memory` */
	uint32_t next_slot;
};

/* It tells whose memory it is, of which incarnation, and where it lies. */
static uint64_t
readable_word(int owner, uint32_t incarnation, uint32_t index)
{
	return fw_subseed(incarnation * RANKS + owner, index) << INCARNATION_BITS | incarnation;
}

/* Odd, so that no two multiples of it are alike. */
static uint64_t
addend_for(uint64_t base)
{
	return fw_mix(base) | 1;
}

void
register_memory(struct activity *activity)
{
	struct model *model = activity->model;
	const int rank = activity->rank;
	uint64_t *readable = fw_calloc(READ_WORDS, sizeof(*readable));

	for (uint32_t index = 0; index < READ_WORDS; index++)
		readable[index] = readable_word(rank, model->incarnations[rank], index);
	if (flitway_register(activity->node, READ_ADDRESS, readable,
			     READ_WORDS * sizeof(*readable)) < 0 ||
	    flitway_register(activity->node, FLOW_ADDRESS, model->memory[rank],
			     sizeof(model->memory[rank])) < 0)
		report_violation(activity, "cannot register: %s", flitway_last_error());
}

/* A slot is cleared once its write has been seen, so one that comes again or late leaves a mark. */
static void
check_for_strays(const struct flow *flow)
{
	const struct flow_records *records = flow->records;

	for (uint32_t slot = 0; slot < WRITE_SLOTS; slot++) {
		for (uint32_t word = 0; word < SLOT_WORDS && records->slot_states[slot] == SETTLED;
		     word++) {
			if (flow->memory->slots[slot][word] != 0)
				report_violation(
					flow->activity,
					"a write to gpu%d came twice, or after a later one",
					flow->target);
		}
	}
	for (uint32_t index = 0; index < ATOMIC_WORDS; index++) {
		const uint64_t base = records->bases[index], word = flow->memory->words[index];
		const enum record_state state = records->word_states[index];

		if (state != UNKNOWN && word != base + addend_for(base) &&
		    (state == SETTLED || word != base))
			report_violation(flow->activity, "an atomic to gpu%d was carried out %s",
					 flow->target,
					 word == base + 2 * addend_for(base) ? "twice"
									     : "after a later one");
	}
}

static int
start_read(const struct flow *flow, struct operation *read)
{
	struct activity *activity = flow->activity;

	read->words =
		1 + fw_random_below(&activity->random,
				    fw_random_chance(&activity->random, 0.2) ? LONGEST_READ : 8);
	read->place = fw_random_below(&activity->random, READ_WORDS - read->words + 1);
	read->first_incarnation = activity->model->incarnations[flow->target];
	return flitway_read(activity->node, flow->target,
			    READ_ADDRESS + read->place * sizeof(uint64_t), read->data,
			    read->words * sizeof(uint64_t), &read->request);
}

static void
check_read(const struct flow *flow, const struct operation *read)
{
	const uint32_t last_incarnation = flow->activity->model->incarnations[flow->target];

	for (uint32_t index = 0; index < read->words; index++) {
		const uint32_t incarnation = read->data[index] % (1U << INCARNATION_BITS);

		if (read->data[index] !=
		    readable_word(flow->target, incarnation, read->place + index))
			report_violation(flow->activity,
					 "a read of gpu%d got the data of another request",
					 flow->target);
		if (incarnation < read->first_incarnation || incarnation > last_incarnation)
			report_violation(flow->activity,
					 "a read of gpu%d in its life %u got data of its life %u",
					 flow->target, read->first_incarnation, incarnation);
	}
}

/* Whole slots, or a block that an earlier failed write has yet to reach would look like a stray. */
static int
start_write(struct flow *flow, struct operation *write)
{
	write->place = flow->next_slot++ % WRITE_SLOTS;
	for (uint32_t word = 0; word < SLOT_WORDS; word++)
		write->data[word] = fw_random_next(&flow->activity->random) | 1;
	flow->records->slot_states[write->place] = MAYBE_DONE;
	return flitway_write(flow->activity->node, flow->target,
			     flow->address + write->place * sizeof(flow->memory->slots[0]),
			     write->data, sizeof(flow->memory->slots[0]), &write->request);
}

static void
check_write(const struct flow *flow, const struct operation *write)
{
	for (uint32_t word = 0; word < SLOT_WORDS; word++) {
		if (atomic_exchange(&flow->memory->slots[write->place][word], 0) !=
		    write->data[word])
			report_violation(flow->activity,
					 "a write to gpu%d succeeded, but its data is not there",
					 flow->target);
	}
	flow->records->slot_states[write->place] = SETTLED;
}

static int
start_atomic(const struct flow *flow, struct operation *atomic)
{
	struct flow_records *records = flow->records;
	const uint64_t base = fw_random_next(&flow->activity->random);

	atomic->place = records->atomics++ % ATOMIC_WORDS;
	records->word_states[atomic->place] = UNKNOWN;
	flow->memory->words[atomic->place] = base;
	records->bases[atomic->place] = base;
	records->word_states[atomic->place] = MAYBE_DONE;
	return flitway_atomic(flow->activity->node, flow->target,
			      flow->address + offsetof(struct flow_memory, words) +
				      atomic->place * sizeof(uint64_t),
			      sizeof(uint64_t), FLITWAY_ATOMIC_ADD, addend_for(base), 0,
			      atomic->data, &atomic->request);
}

static void
check_atomic(const struct flow *flow, const struct operation *atomic)
{
	const uint64_t base = flow->records->bases[atomic->place];

	if (atomic->data[0] != base)
		report_violation(flow->activity, "an atomic to gpu%d fetched %s", flow->target,
				 atomic->data[0] == base + addend_for(base)
					 ? "its own result"
					 : "the word of another request");
	if (flow->memory->words[atomic->place] == base)
		report_violation(flow->activity,
				 "an atomic to gpu%d succeeded, but was not carried out",
				 flow->target);
	flow->records->word_states[atomic->place] = SETTLED;
}

static bool
finish(const struct flow *flow, struct operation *operation)
{
	static void (*const checks[])(const struct flow *, const struct operation *) = {
		[READ] = check_read, [WRITE] = check_write, [ATOMIC] = check_atomic};
	static const char *const names[] = {
		[READ] = "a read", [WRITE] = "a write", [ATOMIC] = "an atomic"};
	char name[64];

	if (operation->status == FLITWAY_OK)
		operation->status = flitway_wait(&operation->request, FLITWAY_FOREVER);
	if (operation->status == FLITWAY_OK) {
		checks[operation->kind](flow, operation);
		flow->activity->model->requests++;
		return true;
	}
	snprintf(name, sizeof(name), "%s to gpu%d", names[operation->kind], flow->target);
	/* At first, a target may have yet to come, or to register. */
	judge_failure(flow->activity, name, operation->status, flow->activity->model->is_starting);
	return false;
}

/* An atomic that has failed may still be carried out, so its word waits for a later success. */
static enum kind
choose_kind(const struct flow *flow)
{
	const enum kind kind = fw_random_below(&flow->activity->random, KINDS);

	return kind == ATOMIC && flow->records->atomics - flow->records->overtaken >= ATOMIC_WORDS
		       ? READ
		       : kind;
}

void
run_flow(struct activity *activity)
{
	struct model *model = activity->model;
	struct flow flow = {
		.activity = activity,
		.target = (int)activity->number,
		.memory = &model->memory[activity->number][activity->rank],
		.records = &model->flows[activity->number][activity->rank],
		.address = FLOW_ADDRESS + activity->rank * sizeof(struct flow_memory),
	};
	struct operation batch[MOST_AT_ONCE];

	for (;;) {
		const uint32_t count = 1 + fw_random_below(&activity->random, MOST_AT_ONCE);
		const uint64_t epoch = model->epoch, earlier_atomics = flow.records->atomics;
		bool has_worked = true;

		check_for_strays(&flow);
		begin_with_timeout(activity, TIMEOUT);
		for (struct operation *next = batch; next < batch + count; next++) {
			next->kind = choose_kind(&flow);
			next->status = next->kind == READ    ? start_read(&flow, next)
				       : next->kind == WRITE ? start_write(&flow, next)
							     : start_atomic(&flow, next);
		}
		end_with_timeout();
		for (uint32_t index = 0; index < count; index++)
			has_worked &= finish(&flow, &batch[index]);
		if (has_worked)
			flow.records->overtaken = earlier_atomics;
		end_turn(activity, epoch, has_worked);
	}
}
