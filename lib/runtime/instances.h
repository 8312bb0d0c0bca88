/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The nodes behind the contexts. A restart or a rekey is made ready on the control thread, and each
 * context then takes it up on its own. What it replaces is freed once they all have.
 */
#pragma once

#include "runtime/keyring.h"
#include "runtime/results.h"

struct fw_local_runtime;
struct fw_local_context;
struct fw_handover;

/* A node, from one start to the next. It has a switch or an accelerator. */
struct fw_life {
	struct fw_switch *sw;
	struct fw_accelerator *accelerator;
	struct fw_node_keys *keys; /* or NULL */
	uint32_t vpod;		   /* of a rekey: whose key is new */
};

/* Used by the control thread alone. Arrays are by node. */
struct fw_lives {
	struct fw_life *newest;
	struct fw_context *const **contexts; /* one for each core; NULL if the node is elsewhere */
	struct fw_keyring keyring;
	struct fw_handover *handovers;
	uint64_t restarts;
	atomic_uint raw_traces; /* that are playing. Contexts use it too */
	/* Optional, and set before the run: called on a context's thread as its node is replaced.
	 */
	void (*before_restart)(struct fw_local_context *context);

	/* What the lives that have ended had counted. */
	struct fw_node_result *past_nodes;
	struct fw_link_counters (*past_ends)[2]; /* by link and side */
	uint64_t past_progress;
};

void fw_lives_init(struct fw_local_runtime *local);
void fw_lives_free(struct fw_local_runtime *local);

/* Makes a node for the first time. Its contexts are listed, and have their ends. */
int fw_lives_begin(struct fw_local_runtime *local, uint32_t node, struct fw_error *error);

/* After a failure, these have changed nothing. They leave nodes of other processes alone. */
int fw_lives_restart(struct fw_local_runtime *local, uint32_t node, struct fw_error *error);
int fw_lives_rekey(struct fw_local_runtime *local, const struct fw_pod_fault *rekey,
		   struct fw_error *error);

/* For a reload: at once, while no context runs and no handover waits. Takes `keys` over. */
void fw_lives_replace_keys(struct fw_lives *lives, uint32_t node, struct fw_node_keys *keys);

/* Frees what no context uses any more. */
void fw_lives_reap(struct fw_local_runtime *local);

/* Transactions that have got somewhere, so far. */
uint64_t fw_lives_progress(const struct fw_local_runtime *local);
