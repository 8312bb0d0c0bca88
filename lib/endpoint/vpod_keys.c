/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/vpod_keys.h"

#include "security/secret.h"

struct fw_vpod_keys *
fw_vpod_keys_create(const struct fw_key *key)
{
	struct fw_vpod_keys *keys = fw_secret_alloc(sizeof(*keys));

	keys->by_number[0] = *key;
	return keys;
}

void
fw_vpod_keys_destroy(struct fw_vpod_keys *keys)
{
	fw_secret_free(keys, sizeof(*keys));
}

void
fw_vpod_keys_rotate(struct fw_vpod_keys *keys, const struct fw_key *key)
{
	struct fw_key *other = &keys->by_number[(keys->newest + 1) % 2];

	keys->oldest = keys->newest;
	if (memcmp(key, fw_vpod_key(keys, keys->newest), sizeof(*key)) == 0) {
		fw_wipe(other, sizeof(*other));
	} else {
		*other = *key;
		keys->newest++;
	}
}

struct fw_streams *
fw_streams_create(const struct fw_key *key, uint32_t key_number, struct fw_ends ends,
		  const struct fw_hello *hello, const struct fw_hello *answer)
{
	struct fw_streams *streams = fw_secret_alloc(sizeof(*streams));
	struct fw_key masters[FW_TXN_KINDS];

	fw_hello_masters(masters, key, ends, hello, answer);
	for (unsigned int stream = 0; stream < FW_STREAMS; stream++)
		fw_stream_init(&streams->of[stream],
			       &masters[stream == FW_STREAM_REQUESTS ? FW_REQUEST : FW_RESPONSE],
			       stream, hello->rekey_after);
	fw_wipe(masters, sizeof(masters));
	streams->key_number = key_number;
	return streams;
}

void
fw_streams_drop(struct fw_streams **streams)
{
	fw_secret_free(*streams, sizeof(**streams));
	*streams = NULL;
}
