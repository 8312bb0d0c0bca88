/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Files that hold one key: "flitway-vpod-key" or "flitway-switch-key" and 64 hexadecimal digits, or
 * the digits alone, or 32 raw bytes. No message quotes any part of a file. These calls block, so
 * any thread but a worker may make them.
 */
#pragma once

#include "security/key.h"

enum fw_key_kind {
	FW_KEY_VPOD,
	FW_KEY_SWITCH, /* a vpod's collective key */
	FW_KEY_UNLABELLED,
};

/*
 * Only the file's owner may write it, and only the owner and one of the process's groups may read
 * it. It must not be labelled as another kind than `wanted`; FW_KEY_UNLABELLED takes any. Returns
 * the file's kind, or -1. Forbids core dumps from now on.
 */
int fw_key_file_read(struct fw_key *key, const char *path, enum fw_key_kind wanted,
		     struct fw_error *error);

/* Makes a labelled file of mode 0600. Fails if anything has that name. */
int fw_key_file_write(const struct fw_key *key, const char *path, enum fw_key_kind kind,
		      struct fw_error *error);

/* From the kernel's generator. Forbids core dumps from now on. */
int fw_key_generate(struct fw_key *key, struct fw_error *error);
