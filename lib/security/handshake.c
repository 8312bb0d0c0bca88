/* SPDX-License-Identifier: Apache-2.0 */
#include "security/handshake.h"

#include "ualink/tl/request.h"

#define SIGNED_BYTES offsetof(struct fw_hello, mac)

struct transcript {
	char label[16];
	struct fw_ends ends;
	uint8_t beats[2][SIGNED_BYTES];
};

void
fw_request_hello(struct fw_txn *txn, const struct fw_hello *hello)
{
	memcpy(fw_request_write(txn, 0, sizeof(*hello)), hello, sizeof(*hello));
	txn->header.command = FW_WRITE_MSG;
	txn->header.meta = FW_HELLO_META;
	txn->header.halves++;
	memset(fw_txn_enables(txn), 0, FW_HALF);
	memset(fw_txn_enables(txn), 0xff, sizeof(*hello) / 8);
}

void
fw_hello_answer(struct fw_txn *txn, const struct fw_hello *answer)
{
	fw_txn_answer(txn, FW_STATUS_OK);
	txn->header.beats = 1;
	txn->header.halves = FW_BEAT / FW_HALF;
	txn->header.last = true;
	memcpy(txn->payload, answer, sizeof(*answer));
}

bool
fw_hello_read(const uint8_t *beat, struct fw_hello *hello)
{
	memcpy(hello, beat, sizeof(*hello));
	return hello->version == FW_HELLO_VERSION && hello->incarnation != 0 &&
	       (hello->epoch != 0 || !(hello->flags & FW_HELLO_KEYED));
}

/* Returns its length, which also keeps a hello's MAC from serving as an answer's. */
static size_t
transcribe(struct transcript *transcript, struct fw_ends ends, const struct fw_hello *hello,
	   const struct fw_hello *answer)
{
	*transcript = (struct transcript){.label = "flitway hello", .ends = ends};
	memcpy(transcript->beats[0], hello, SIGNED_BYTES);
	if (answer == NULL)
		return sizeof(*transcript) - SIGNED_BYTES;
	memcpy(transcript->beats[1], answer, SIGNED_BYTES);
	return sizeof(*transcript);
}

void
fw_hello_sign(const struct fw_key *key, struct fw_ends ends, struct fw_hello *hello,
	      struct fw_hello *answer)
{
	struct transcript transcript;
	const size_t length = transcribe(&transcript, ends, hello, answer);

	fw_mac(key, &transcript, length, (answer != NULL ? answer : hello)->mac);
}

bool
fw_hello_is_signed(const struct fw_key *key, struct fw_ends ends, const struct fw_hello *hello,
		   const struct fw_hello *answer)
{
	struct transcript transcript;
	const size_t length = transcribe(&transcript, ends, hello, answer);

	return fw_mac_holds(key, &transcript, length, (answer != NULL ? answer : hello)->mac);
}

void
fw_hello_masters(struct fw_key masters[FW_TXN_KINDS], const struct fw_key *key, struct fw_ends ends,
		 const struct fw_hello *hello, const struct fw_hello *answer)
{
	fw_pair_master(&masters[FW_REQUEST], key, ends.originator, ends.completer, hello->random,
		       answer->random);
	fw_pair_master(&masters[FW_RESPONSE], key, ends.completer, ends.originator, answer->random,
		       hello->random);
}
