/* SPDX-License-Identifier: Apache-2.0 */
/* Issues random requests and checks each answer, on the simulator's thread. */
#include "endpoint/verifier.h"

#include "runtime/runtime.h"
#include "ualink/tl/request.h"

#define MOST_OUTSTANDING 96
#define EXPECTS_NOTHING UINT64_MAX

static uint64_t
address_of(const struct verifier *verifier, uint32_t word)
{
	return (uint64_t)(verifier->accelerator->node.config->id * VERIFIER_WORDS + word) *
	       FW_BLOCK;
}

static bool
issue(struct fw_source *source)
{
	struct verifier *verifier = FW_CONTAINER(source, struct verifier, source);
	const uint16_t id = verifier->accelerator->node.config->id;
	const uint16_t dst =
		(id + 1 + fw_random_below(&verifier->random, VERIFIERS - 1)) % VERIFIERS;
	const uint32_t word = fw_random_below(&verifier->random, VERIFIER_WORDS),
		       action = fw_random_below(&verifier->random, 4);
	const uint64_t operand = fw_random_next(&verifier->random) >> 32,
		       address = address_of(verifier, word);
	uint64_t *value = &verifier->words[dst][word];
	const uint64_t expected = action % 2 == 0 ? *value : EXPECTS_NOTHING;
	struct fw_txn *request;

	if (verifier->accelerator->node.now >= verifier->until ||
	    source->outstanding == MOST_OUTSTANDING ||
	    fw_accelerator_begin(verifier->accelerator, dst, word % 2, &request) != FW_ROOM)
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
	fw_accelerator_submit(verifier->accelerator, source, request, expected);
	return true;
}

static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	struct verifier *verifier = FW_CONTAINER(source, struct verifier, source);

	verifier->completed++;
	if (completion->status != FW_STATUS_OK && verifier->failed++ == 0)
		verifier->first_failure = verifier->accelerator->node.now;
	if (completion->status == FW_STATUS_OK && completion->cookie != EXPECTS_NOTHING)
		verifier->wrong +=
			completion->beats == 0 || fw_load64(completion->data) != completion->cookie;
}

void
verifiers_start(struct verifier verifiers[VERIFIERS], struct run *run, fw_time duration)
{
	for (uint32_t index = 0; index < VERIFIERS; index++) {
		struct fw_context *context = run->runtime->contexts[index];

		verifiers[index] = (struct verifier){
			.source = {issue, complete, .timeout = 10 * FW_MS},
			.accelerator = context->accelerator,
			.random = {fw_subseed(run->seed, index)},
			.until = fw_sim_now(run->sim) + duration,
		};
		fw_accelerator_add_source(verifiers[index].accelerator, &verifiers[index].source);
		context->wake(context);
	}
}

bool
verifiers_agree(const struct verifier verifiers[VERIFIERS])
{
	for (const struct verifier *verifier = verifiers; verifier < verifiers + VERIFIERS;
	     verifier++) {
		if (verifier->source.outstanding + verifier->wrong + verifier->failed > 0 ||
		    verifier->completed == 0)
			return false;
		for (uint32_t at = 0; at < VERIFIERS * VERIFIER_WORDS; at++) {
			const uint32_t target = at / VERIFIER_WORDS, word = at % VERIFIER_WORDS;

			if (fw_load64(verifiers[target].accelerator->memory.bytes +
				      address_of(verifier, word)) != verifier->words[target][word])
				return false;
		}
	}
	return true;
}
