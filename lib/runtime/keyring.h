/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Where the nodes of this process get their keys: each vpod's files, or those of its last rekey.
 * For the holder of the runtime's lock.
 */
#pragma once

#include "security/node_keys.h"

struct fw_rekey {
	uint32_t vpod;
	char *key_file, *switch_key_file; /* in place of the vpod's, or NULL */
};

/* The files that a rekey has named. They stand until a reload gives the vpod other paths. */
struct fw_replaced_keys {
	struct fw_vpod files; /* only the name and the paths */
	char *in_place_of;
};

struct fw_keyring {
	const struct fw_pod *pod;
	struct fw_replaced_keys *replaced;
	uint32_t replaced_count;
};

void fw_keyring_free(struct fw_keyring *keyring);

/* As fw_node_keys_load(), with the files that `rekey` names if it is not NULL. */
int fw_keyring_load(const struct fw_keyring *keyring, uint32_t node, const struct fw_rekey *rekey,
		    struct fw_node_keys **keys, struct fw_error *error);

/* The files that a rekey names are its vpod's from now on. */
void fw_keyring_adopt(struct fw_keyring *keyring, const struct fw_rekey *rekey);

/* Reads every key file that the nodes in `local` (NULL: all) will need, or would after `rekey` if
 * that is not NULL, and keeps nothing. */
int fw_keyring_check(const struct fw_pod *pod, const bool *local, const struct fw_rekey *rekey,
		     struct fw_error *error);

static inline bool
fw_rekey_names_files(const struct fw_rekey *rekey)
{
	return rekey->key_file != NULL || rekey->switch_key_file != NULL;
}

static inline bool
fw_rekey_concerns(const struct fw_pod *pod, const struct fw_rekey *rekey, uint32_t node)
{
	return node >= pod->accelerator_count ||
	       pod->vpod_of_id[pod->nodes[node].id] == rekey->vpod;
}
