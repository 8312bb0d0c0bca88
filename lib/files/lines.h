/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Reads JSON lines as people type them, on the caller's thread. They are flat objects, with
 * comments, in any case, also spread over lines or gathered in a list. Errors name the file, the
 * line and the key. Any bytes are safe.
 */
#pragma once

#include <jansson.h>

#include "files/input_file.h"

#define FW_MAX_LINE 65536

/* clang-format off */
#define FW_LINE_KEYS(X)                                                                            \
	X(kind) X(command) X(src) X(dst) X(tag) X(vc) X(address) X(length) X(data) X(byte_enables) \
	X(attr) X(meta) X(asi) X(beats) X(poisoned) X(poisoned_beats) X(op) X(value) X(compare)    \
	X(width) X(status) X(offset) X(last) X(time) X(auth_tag) X(frame) X(channel) X(session)    \
	X(opened) X(cause) X(comment) X(token)
/* clang-format on */

enum fw_line_key {
#define FW_DECLARE_KEY(name) FW_KEY_##name,
	FW_LINE_KEYS(FW_DECLARE_KEY)
#undef FW_DECLARE_KEY
	FW_KEYS,
};

/* Zero it, and set `input` and `error`. */
struct fw_lines {
	struct fw_input *input;
	struct fw_error *error;
	uint64_t line; /* where the current object starts */
	uint64_t lines_passed;
	uint64_t objects;
	bool cut_off; /* the last failure was that the input ends within a line */
	json_t *object;
	json_t *values[FW_KEYS]; /* NULL if absent or null */
};

/* Goes to the next object. Returns 1, or 0 at the end, or -1. */
int fw_lines_next(struct fw_lines *lines);
void fw_lines_free(struct fw_lines *lines);

/* Fails with the place of the current object. */
int fw_lines_refuse(const struct fw_lines *lines, const char *format, ...) FW_PRINTF(2, 3);

static inline bool
fw_lines_has(const struct fw_lines *lines, enum fw_line_key key)
{
	return lines->values[key] != NULL;
}

const char *fw_key_name(enum fw_line_key key);

/* These return 0 or -1, and leave their result alone if the key is absent. */
int fw_lines_number(const struct fw_lines *lines, enum fw_line_key key, uint64_t most,
		    uint64_t *number);
int fw_lines_flag(const struct fw_lines *lines, enum fw_line_key key, bool *flag);
int fw_lines_time(const struct fw_lines *lines, enum fw_line_key key, fw_time *time);

/* Unsigned, or negative in two's complement. */
int fw_lines_operand(const struct fw_lines *lines, enum fw_line_key key, unsigned int bits,
		     uint64_t *operand);

/* One of `words`, which end with NULL, in any case and with any spaces, dashes and underscores. */
int fw_lines_choice(const struct fw_lines *lines, enum fw_line_key key, const char *const *words,
		    uint64_t *index);

/* Pairs of hexadecimal digits, perhaps after 0x or with separators. */
int fw_lines_bytes(const struct fw_lines *lines, enum fw_line_key key, uint8_t *bytes, size_t most,
		   size_t *length);
