/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The switches and accelerators behind the node contexts, for the holder of the runtime's lock. A
 * restart or a rekey makes the new instance or keys here, and each worker then switches to them
 * between two polls. The old ones are freed when all have, so no worker waits for another.
 */
#pragma once

#include "runtime/context.h"
#include "runtime/keyring.h"

/* A node, from one start to the next. It has a switch, or an accelerator and its target. */
struct fw_instance {
	struct fw_context *const *contexts; /* one for each core; NULL if the node is elsewhere */
	struct fw_switch *sw;
	struct fw_accelerator *accelerator;
	struct fw_target *target;
	struct fw_node_keys *keys; /* or NULL */
};

struct fw_instances {
	const struct fw_pod *pod;
	uint64_t seed, entropy;
	struct fw_instance *newest; /* by node */
	struct fw_keyring keyring;
	struct fw_replacement *replacements; /* that some worker has yet to apply */
	uint64_t restarts;
	uint64_t past_progress;
};

void fw_instances_free(struct fw_instances *instances);

/* Makes the node of these contexts for the first time. The array stays the caller's. */
int fw_instances_start(struct fw_instances *instances, struct fw_context *const *contexts,
		       struct fw_error *error);

/* After a failure, these have changed nothing. */
int fw_instances_restart(struct fw_instances *instances, uint32_t node, struct fw_error *error);
int fw_instances_rekey(struct fw_instances *instances, const struct fw_rekey *rekey,
		       struct fw_error *error);

/* At once, while no worker runs and no replacement waits. Takes `keys` over. */
void fw_instances_replace_keys(struct fw_instances *instances, uint32_t node,
			       struct fw_node_keys *keys);

/* Frees what no worker uses any more. */
void fw_instances_reap(struct fw_instances *instances);

uint64_t fw_instances_progress(const struct fw_instances *instances);
