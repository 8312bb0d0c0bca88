/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/verifier.h"

#include "runtime/local_context.h"
#include "ualink/tl/request.h"

#define MOST_OUTSTANDING 96
#define EXPECTS_NOTHING UINT64_MAX

static uint64_t
address_of(const struct witness *witness, uint32_t word)
{
	return (uint64_t)(witness->accelerator->node.config->id * WITNESS_WORDS + word) * FW_BLOCK;
}

static bool
issue(struct fw_source *source)
{
	struct witness *witness = FW_CONTAINER(source, struct witness, source);
	const uint16_t id = witness->accelerator->node.config->id;
	const uint16_t dst =
		(id + 1 + fw_random_below(&witness->random, WITNESSES - 1)) % WITNESSES;
	const uint32_t word = fw_random_below(&witness->random, WITNESS_WORDS),
		       action = fw_random_below(&witness->random, 4);
	const uint64_t operand = fw_random_next(&witness->random) >> 32,
		       address = address_of(witness, word);
	uint64_t *value = &witness->words[dst][word];
	const uint64_t expected = action % 2 == 0 ? *value : EXPECTS_NOTHING;
	struct fw_txn *request;

	if (witness->accelerator->node.now >= witness->until ||
	    source->outstanding == MOST_OUTSTANDING ||
	    fw_accelerator_begin(witness->accelerator, dst, word % 2, &request) != FW_ROOM)
		return false;
	if (action == 0) {
		fw_request_read(request, address, FW_BLOCK);
	} else if (action == 1) {
		fw_store64(fw_request_write(request, address, sizeof(*value)), *value = operand);
	} else {
		fw_request_atomic(request, address,
				  &(struct fw_atomic){FW_ATOMIC_ADD, sizeof(*value), operand,
						      .fetch = action == 2});
		*value += operand;
	}
	fw_accelerator_submit(witness->accelerator, source, request, expected);
	return true;
}

static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	struct witness *witness = FW_CONTAINER(source, struct witness, source);

	witness->completed++;
	if (completion->status != FW_STATUS_OK && witness->failed++ == 0)
		witness->first_failure = witness->accelerator->node.now;
	if (completion->status == FW_STATUS_OK && completion->cookie != EXPECTS_NOTHING)
		witness->wrong +=
			completion->beats == 0 || fw_load64(completion->data) != completion->cookie;
}

void
witnesses_start(struct witness witnesses[WITNESSES], struct run *run, fw_time duration)
{
	for (uint32_t index = 0; index < WITNESSES; index++) {
		struct fw_context *context = run->runtime->contexts[index];

		witnesses[index] = (struct witness){
			.source = {issue, complete, .timeout = 10 * FW_MS},
			.accelerator = fw_local_context(context)->accelerator,
			.random = {fw_subseed(run->seed, index)},
			.until = fw_sim_now(run->sim) + duration,
		};
		fw_accelerator_add_source(witnesses[index].accelerator, &witnesses[index].source);
		context->wake(context);
	}
}

bool
witnesses_agree(const struct witness witnesses[WITNESSES])
{
	for (const struct witness *witness = witnesses; witness < witnesses + WITNESSES;
	     witness++) {
		if (witness->source.outstanding + witness->wrong + witness->failed > 0 ||
		    witness->completed == 0)
			return false;
		for (uint32_t at = 0; at < WITNESSES * WITNESS_WORDS; at++) {
			const uint32_t target = at / WITNESS_WORDS, word = at % WITNESS_WORDS;

			if (fw_load64(witnesses[target].accelerator->memory.bytes +
				      address_of(witness, word)) != witness->words[target][word])
				return false;
		}
	}
	return true;
}
