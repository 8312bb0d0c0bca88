/* SPDX-License-Identifier: Apache-2.0 */
/* Derives keys and opens transactions as docs/wire.md says, with OpenSSL alone. */
#include "security/by_the_book.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#define LONGEST 320

struct bits {
	uint8_t bytes[LONGEST];
	size_t count;
};

/* What the wire has of a message's ciphertext. */
struct text {
	struct bits bits, sent;
	size_t enables_at[4], data_at[4];
};

size_t
from_hex(uint8_t *bytes, const char *digits)
{
	size_t length = 0;

	assert_true(OPENSSL_hexstr2buf_ex(bytes, strlen(digits), &length, digits, '\0'));
	return length;
}

void
assert_hex(const uint8_t *bytes, const char *digits)
{
	uint8_t wanted[256];

	assert_memory_equal(bytes, wanted, from_hex(wanted, digits));
}

/* SP 800-56C, option 3: a counter of 1, the key and the info, under a salt of 132 zeros. */
void
book_kdf(uint8_t out[32], const uint8_t key[32], const void *info, size_t length)
{
	uint8_t salt[132] = {0}, input[128] = {0, 0, 0, 1};
	char custom[] = "KDF";
	size_t size = 32;
	const OSSL_PARAM parameters[] = {OSSL_PARAM_octet_string("custom", custom, 3),
					 OSSL_PARAM_size_t("size", &size), OSSL_PARAM_END};

	memcpy(input + 4, key, 32);
	memcpy(input + 36, info, length);
	assert_non_null(EVP_Q_mac(NULL, "KMAC-256", NULL, NULL, parameters, salt, sizeof(salt),
				  input, 36 + length, out, 32, NULL));
}

void
book_stream_key(uint8_t out[32], const uint8_t master[32], uint64_t key_index, unsigned int stream)
{
	uint8_t info[8];

	for (int i = 0; i < 8; i++)
		info[i] = (key_index * 4 + stream) >> (56 - 8 * i);
	book_kdf(out, master, info, sizeof(info));
}

static void
add(struct bits *bits, uint64_t value, unsigned int width)
{
	for (unsigned int i = 0; i < width; i++, bits->count++)
		bits->bytes[bits->count / 8] |= (value >> i & 1) << bits->count % 8;
}

static void
add_sent(struct text *text, uint64_t value, unsigned int width)
{
	add(&text->bits, value, width);
	add(&text->sent, UINT64_MAX, width);
}

static void
pad(struct bits *bits, unsigned int multiple)
{
	bits->count += (multiple - bits->count % multiple) % multiple;
}

static void
pad_text(struct text *text, unsigned int multiple)
{
	pad(&text->bits, multiple);
	pad(&text->sent, multiple);
}

static void
add_additional_data(struct bits *data, const struct fw_txn_header *header)
{
	if (header->kind == FW_REQUEST) {
		add(data, header->meta, 8);
		add(data, header->attr, 8);
		add(data, header->length / 4 - 1, 6);
		add(data, header->command, 6);
		add(data, header->address >> 18, 39);
		add(data, header->beats > 0 ? header->beats - 1 : header->read_beats, 2);
		add(data, header->dst, 10);
		add(data, header->src, 10);
		add(data, header->asi, 2);
	} else if (header->beats == 0) {
		add(data, header->status, 4);
		add(data, header->dst, 10);
		add(data, header->src, 10);
	}
	pad(data, 32);
	for (int beat = 0; beat < header->beats; beat++) {
		add(data, beat == header->beats - 1 && (header->kind == FW_REQUEST || header->last),
		    1);
		add(data, header->offset + beat, 2);
		if (header->kind == FW_RESPONSE) {
			add(data, header->status, 4);
			add(data, header->beats - 1, 2);
			add(data, header->dst, 10);
			add(data, header->src, 10);
		}
		add(data, header->poisoned >> beat, 1);
		pad(data, 32);
	}
}

static void
add_text(struct text *text, struct fw_txn *txn, bool enables)
{
	if (txn->header.kind == FW_REQUEST)
		add_sent(text, txn->header.address >> 2, 16);
	add_sent(text, txn->header.tag, 11);
	pad_text(text, 32);
	for (size_t beat = 0; beat < txn->header.beats; beat++) {
		if (enables) {
			text->bits.count = text->sent.count += beat > 0 ? 32 : 0;
			text->enables_at[beat] = text->bits.count / 8;
			add_sent(text, fw_load64(fw_txn_enables(txn) + 8 * beat), 64);
		}
		pad_text(text, 128);
		text->data_at[beat] = text->bits.count / 8;
		for (size_t i = 0; i < 64 && !(txn->header.poisoned >> beat & 1); i++)
			add_sent(text, txn->payload[64 * beat + i], 8);
	}
	pad_text(text, 128);
}

static bool
decrypt(const uint8_t *key, uint32_t count, const struct bits *data, struct text *text,
	uint8_t *tag)
{
	const uint8_t iv[12] = {[8] = count >> 24, count >> 16, count >> 8, count};
	const int length = (int)text->bits.count / 8;
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	uint8_t key_stream[LONGEST] = {0}, *bytes = text->bits.bytes;
	int done;
	bool holds;

	assert_true(EVP_EncryptInit(context, EVP_aes_256_gcm(), key, iv));
	assert_true(EVP_EncryptUpdate(context, key_stream, &done, key_stream, length));
	for (int i = 0; i < length; i++)
		bytes[i] |= key_stream[i] & ~text->sent.bytes[i];
	assert_true(EVP_DecryptInit(context, EVP_aes_256_gcm(), key, iv));
	assert_true(EVP_DecryptUpdate(context, NULL, &done, data->bytes, data->count / 8));
	assert_true(EVP_DecryptUpdate(context, bytes, &done, bytes, length));
	assert_true(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, 8, tag));
	holds = EVP_DecryptFinal(context, key_stream, &done) > 0;
	EVP_CIPHER_CTX_free(context);
	return holds;
}

bool
book_open(const uint8_t key[32], uint32_t count, struct fw_txn *txn)
{
	struct fw_txn_header *header = &txn->header;
	const bool enables = header->halves % 2 == 1;
	struct bits data = {0};
	struct text text = {0};
	uint32_t word;

	add_additional_data(&data, header);
	add_text(&text, txn, enables);
	if (!decrypt(key, count, &data, &text, txn->auth_tag))
		return false;
	word = fw_load32(text.bits.bytes);
	header->tag = header->kind == FW_REQUEST ? word >> 16 : word;
	if (header->kind == FW_REQUEST)
		header->address = (header->address & ~UINT64_C(0x3ffff)) | (word & 0xffff) << 2;
	memset(txn->payload, 0, sizeof(txn->payload));
	for (size_t beat = 0; beat < header->beats; beat++) {
		if (enables)
			memcpy(fw_txn_enables(txn) + (header->address / 64 + beat) % 4 * 8,
			       text.bits.bytes + text.enables_at[beat], 8);
		if (!(header->poisoned >> beat & 1))
			memcpy(txn->payload + 64 * beat, text.bits.bytes + text.data_at[beat], 64);
	}
	return true;
}
