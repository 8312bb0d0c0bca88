/* SPDX-License-Identifier: Apache-2.0 */
/* Chooses and reads each node's key files, under the runtime's lock. */
#include "runtime/keyring.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static void
free_entry(const struct fw_replaced_keys *entry)
{
	free(entry->files.key_file);
	free(entry->files.switch_key_file);
	free(entry->in_place_of);
}

static char *
paths_of(const struct fw_vpod *vpod)
{
	return fw_format("%s\n%s", vpod->key_file,
			 vpod->switch_key_file != NULL ? vpod->switch_key_file : "");
}

void
fw_keyring_free(struct fw_keyring *keyring)
{
	for (uint32_t index = 0; index < keyring->replaced_count; index++)
		free_entry(&keyring->replaced[index]);
	free(keyring->replaced);
}

/* By name, since a reload may put the vpods in another order. */
static struct fw_replaced_keys *
find_replaced(const struct fw_keyring *keyring, const struct fw_vpod *vpod)
{
	for (uint32_t index = 0; index < keyring->replaced_count; index++) {
		if (strcmp(keyring->replaced[index].files.name, vpod->name) == 0)
			return &keyring->replaced[index];
	}
	return NULL;
}

/* A copy that borrows its paths. */
static struct fw_vpod
current_vpod(const struct fw_keyring *keyring, uint32_t index, const struct fw_rekey *rekey)
{
	struct fw_vpod vpod = keyring->pod->vpods[index];
	const struct fw_replaced_keys *replaced = find_replaced(keyring, &vpod);

	if (replaced != NULL && vpod.key_file != NULL) {
		char *paths = paths_of(&vpod);

		if (strcmp(paths, replaced->in_place_of) == 0) {
			vpod.key_file = replaced->files.key_file;
			vpod.switch_key_file = replaced->files.switch_key_file;
		}
		free(paths);
	}
	if (rekey != NULL && rekey->vpod == index && fw_rekey_names_files(rekey)) {
		if (rekey->key_file != NULL)
			vpod.key_file = rekey->key_file;
		/* A switch's key belongs to one vpod key, so it does not outlast that. */
		vpod.switch_key_file = rekey->switch_key_file;
	}
	return vpod;
}

int
fw_keyring_load(const struct fw_keyring *keyring, uint32_t node, const struct fw_rekey *rekey,
		struct fw_node_keys **keys, struct fw_error *error)
{
	struct fw_pod pod = *keyring->pod;
	int status;

	pod.vpods = fw_calloc(pod.vpod_count, sizeof(*pod.vpods));
	for (uint32_t index = 0; index < pod.vpod_count; index++)
		pod.vpods[index] = current_vpod(keyring, index, rekey);
	status = fw_node_keys_load(keys, &pod, node, error);
	free(pod.vpods);
	return status;
}

void
fw_keyring_adopt(struct fw_keyring *keyring, const struct fw_rekey *rekey)
{
	struct fw_replaced_keys *replaced;
	struct fw_vpod vpod;

	if (!fw_rekey_names_files(rekey))
		return;
	vpod = current_vpod(keyring, rekey->vpod, rekey);
	vpod.key_file = fw_format("%s", vpod.key_file);
	if (vpod.switch_key_file != NULL)
		vpod.switch_key_file = fw_format("%s", vpod.switch_key_file);
	replaced = find_replaced(keyring, &vpod);
	if (replaced == NULL) {
		keyring->replaced =
			fw_grow(keyring->replaced, keyring->replaced_count, sizeof(*replaced));
		replaced = &keyring->replaced[keyring->replaced_count++];
	}
	free_entry(replaced);
	*replaced = (struct fw_replaced_keys){vpod, paths_of(&keyring->pod->vpods[rekey->vpod])};
}

int
fw_keyring_check(const struct fw_pod *pod, const bool *local, const struct fw_rekey *rekey,
		 struct fw_error *error)
{
	struct fw_keyring keyring = {.pod = pod};

	for (uint32_t node = 0; node < pod->node_count; node++) {
		struct fw_node_keys *keys;

		if (!fw_pod_is_local(pod, local, node) ||
		    (rekey != NULL && !fw_rekey_concerns(pod, rekey, node)))
			continue;
		if (fw_keyring_load(&keyring, node, rekey, &keys, error) < 0)
			return fw_fail_within(error, "%s: %s", pod->path, pod->nodes[node].name);
		fw_node_keys_free(keys);
	}
	return 0;
}
