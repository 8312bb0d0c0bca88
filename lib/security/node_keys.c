/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the key files that one node needs, on any thread but a worker. */
#include "security/node_keys.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "security/gcm.h"
#include "security/key_file.h"
#include "security/secret.h"

static size_t
size_of_keys(uint32_t vpod_count)
{
	return sizeof(struct fw_node_keys) + vpod_count * sizeof(struct fw_held_key);
}

static bool
has_engine(const struct fw_pod_node *node)
{
	for (uint32_t i = 0; node->pipeline != NULL && i < node->pipeline->stage_count; i++)
		if (node->pipeline->stages[i].kind == FW_STAGE_COLLECTIVES)
			return true;
	return false;
}

static bool
is_withheld(const char *path)
{
	return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0 &&
	       (errno == ENOENT || errno == EACCES);
}

/* The file that the node reads for a vpod, or NULL. */
static const char *
file_for(const struct fw_pod *pod, const struct fw_pod_node *node, uint32_t index)
{
	const struct fw_vpod *vpod = &pod->vpods[index];

	if (node->kind == FW_NODE_ACCELERATOR)
		return pod->vpod_of_id[node->id] == index ? vpod->key_file : NULL;
	if (!has_engine(node))
		return NULL;
	if (vpod->switch_key_file != NULL)
		return vpod->switch_key_file;
	return vpod->key_file == NULL || is_withheld(vpod->key_file) ? NULL : vpod->key_file;
}

/* Makes `*keys` with the first. */
static int
add_key(struct fw_node_keys **keys, const struct fw_pod *pod, const struct fw_pod_node *node,
	uint32_t index, struct fw_error *error)
{
	const char *path = file_for(pod, node, index);
	const bool is_accelerator = node->kind == FW_NODE_ACCELERATOR;
	const bool derived = !is_accelerator && pod->vpods[index].switch_key_file != NULL;
	struct fw_key *key;

	if (path == NULL)
		return 0;
	if (*keys == NULL) {
		if (fw_gcm_check(error) < 0 || fw_kmac_check(error) < 0)
			return -1;
		*keys = fw_secret_alloc(size_of_keys(pod->vpod_count));
		(*keys)->vpod_count = pod->vpod_count;
	}
	key = &(*keys)->collectives[index].key;
	if (fw_key_file_read(key, path, derived ? FW_KEY_SWITCH : FW_KEY_VPOD, error) < 0)
		return fw_fail_within(error, "vpod %s", pod->vpods[index].name);
	if (is_accelerator)
		(*keys)->vpod = *key;
	if (!derived)
		fw_collective_key(key, key);
	if (is_accelerator)
		(*keys)->collective = *key;
	(*keys)->collectives[index].held = true;
	return 0;
}

int
fw_node_keys_load(struct fw_node_keys **keys, const struct fw_pod *pod, uint32_t node,
		  struct fw_error *error)
{
	*keys = NULL;
	for (uint32_t i = 0; i < pod->vpod_count; i++) {
		if (add_key(keys, pod, &pod->nodes[node], i, error) < 0) {
			fw_node_keys_free(*keys);
			*keys = NULL;
			return -1;
		}
	}
	return 0;
}

void
fw_node_keys_free(struct fw_node_keys *keys)
{
	if (keys != NULL)
		fw_secret_free(keys, size_of_keys(keys->vpod_count));
}

const struct fw_key *
fw_node_keys_collective(const struct fw_node_keys *keys, uint32_t vpod)
{
	if (keys == NULL || vpod >= keys->vpod_count || !keys->collectives[vpod].held)
		return NULL;
	return &keys->collectives[vpod].key;
}
