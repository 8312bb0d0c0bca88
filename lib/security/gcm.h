/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The two halves of AES-256-GCM (NIST SP 800-38D), key stream and GHASH, for batches of short
 * messages of one size. A library spends more on starting and finishing such a message than on its
 * text. No branch or address depends on a key or a text. Any thread may call these.
 */
#pragma once

#include <endian.h>

#include "security/key.h"

#define FW_AES_BLOCK 16
#define FW_AES_ROUNDS 14
#define FW_GCM_LONGEST_ADDITIONAL 32 /* in bytes */

/* In blocks. */
#define FW_GCM_WIDEST 4	       /* vector of any kernel */
#define FW_GCM_LONGEST_REST 19 /* of a message's text, after its first block */
#define FW_GCM_POWERS (FW_GCM_LONGEST_REST + sizeof(struct fw_gcm_head) / FW_AES_BLOCK)
#define FW_GCM_OVERRUN (2 * FW_GCM_WIDEST) /* that a kernel may write after a key stream */

typedef uint64_t fw_aes_block __attribute__((vector_size(FW_AES_BLOCK), may_alias));

/* All that is hashed of a message, but for the rest of its text. */
struct fw_gcm_head {
	fw_aes_block additional[FW_GCM_LONGEST_ADDITIONAL / FW_AES_BLOCK]; /* padded with zeros */
	fw_aes_block first;						   /* of the ciphertext */
	fw_aes_block lengths;
};

struct fw_gcm_key {
	/* Of the hash key, from the highest down to the first. A vector may reach past that. */
	fw_aes_block powers[FW_GCM_POWERS + FW_GCM_WIDEST / 2];
	fw_aes_block round_keys[FW_AES_ROUNDS + 1];
};

/* What the messages of a batch share. */
struct fw_gcm_shape {
	unsigned int additional_bytes;
	unsigned int rest_blocks;
};

struct fw_gcm_kernel {
	unsigned int width; /* of its vectors, in blocks */
	void (*expand)(struct fw_gcm_key *expanded, const struct fw_key *key);
	/*
	 * Gives each message `stride` blocks, a multiple of the width: the mask of its tag, and
	 * then the key stream of its text. The IVs are big-endian numbers that count up from `iv`.
	 */
	void (*key_stream)(const struct fw_gcm_key *key, fw_aes_block *out, uint32_t iv,
			   unsigned int stride, unsigned int count);
	/*
	 * Gives the first eight bytes of each GHASH. Each of `rests` must be padded with zeros to a
	 * multiple of the width, and need not be aligned.
	 */
	void (*hash)(const struct fw_gcm_key *key, uint64_t *out, const struct fw_gcm_head *heads,
		     const uint8_t *const *rests, struct fw_gcm_shape shape, unsigned int count);
};

extern const struct fw_gcm_kernel fw_gcm_sse4, fw_gcm_avx2, fw_gcm_avx512;

/* The kernels that this CPU can run, the fastest first, and then NULL. */
const struct fw_gcm_kernel *const *fw_gcm_kernels(void);

/* Fails if there is none. */
int fw_gcm_check(struct fw_error *error);

FW_INLINE fw_aes_block
fw_gcm_lengths(struct fw_gcm_shape shape)
{
	return (fw_aes_block){htobe64(UINT64_C(8) * shape.additional_bytes),
			      htobe64(UINT64_C(8) * FW_AES_BLOCK * (1 + shape.rest_blocks))};
}
