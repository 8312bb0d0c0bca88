/* SPDX-License-Identifier: Apache-2.0 */
/* AES-256-GCM from intel-ipsec-mb, in the code that suits this CPU. Any thread may call these. */
#pragma once

#include <intel-ipsec-mb.h>

#include "security/key.h"

#define FW_AES_BLOCK 16

/* Whether this CPU will do. If it will not, fw_gcm_expand() ends the program. */
int fw_gcm_check(struct fw_error *error);

/* `expanded` must be FW_ALIGNED, which its type does not see to. */
void fw_gcm_expand(struct gcm_key_data *expanded, const struct fw_key *key);

/* The library's own functions. They are set once any key has been expanded. */
extern aes_gcm_enc_dec_t fw_gcm_encrypt, fw_gcm_decrypt;

/* Encrypts whole blocks in place, each by itself: counter blocks become key stream. */
void fw_aes_blocks(const struct gcm_key_data *expanded, void *blocks, size_t count);
