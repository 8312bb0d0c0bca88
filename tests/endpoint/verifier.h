/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A source that knows what each of its requests must return. It reads, writes and adds to a few
 * words that are its alone at each other accelerator, so a request that is lost, repeated or out of
 * order shows in the next value that it reads, or in the memory at the end.
 */
#pragma once

#include "endpoint/accelerator.h"
#include "sim/run.h"

#define VERIFIERS 4
#define VERIFIER_WORDS 48

struct verifier {
	struct fw_source source;
	struct fw_accelerator *accelerator;
	struct fw_random random;
	fw_time until;
	uint64_t words[VERIFIERS]
		      [VERIFIER_WORDS]; /* by target, as they are after all that it has issued */
	uint64_t completed, wrong, failed;
	fw_time first_failure;
};

/* Starts one on each accelerator of a run whose links are up. */
void verifiers_start(struct verifier verifiers[VERIFIERS], struct run *run, fw_time duration);

/* Whether each has had all its answers, rightly, and finds in memory what it should. */
bool verifiers_agree(const struct verifier verifiers[VERIFIERS]);
