/* SPDX-License-Identifier: Apache-2.0 */
/* The keys that one node holds, in secret memory. Once loaded, any thread may use them. */
#pragma once

#include "pod/pod.h"
#include "security/key.h"

struct fw_held_key {
	struct fw_key key;
	bool held;
};

struct fw_node_keys {
	struct fw_key vpod, collective; /* an accelerator's. A switch has zeros here */
	uint32_t vpod_count;
	struct fw_held_key collectives[]; /* by vpod */
};

/*
 * Reads the node's key files, and sets `*keys` to NULL if it needs none.
 *
 * An accelerator reads its vpod's `key_file`. A switch with a `collectives` stage reads each
 * `switch_key_file`. Where a vpod has only `key_file`, the switch derives its key from that if the
 * file is there for it to read, and otherwise has none for that vpod.
 */
int fw_node_keys_load(struct fw_node_keys **keys, const struct fw_pod *pod, uint32_t node,
		      struct fw_error *error);

/* Wipes them. NULL is allowed. */
void fw_node_keys_free(struct fw_node_keys *keys);

/* NULL if the node has none for that vpod, or `keys` is NULL, or `vpod` is FW_NONE. */
const struct fw_key *fw_node_keys_collective(const struct fw_node_keys *keys, uint32_t vpod);
