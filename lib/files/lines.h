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
	bool refused; /* something is wrong with the current object, and `error` says what */
	bool cut_off; /* the last failure was that the input ends within a line */
	json_t *object;
	json_t *values[FW_KEYS]; /* NULL if absent or null */
};

/* Goes to the next object. Returns 1, or 0 at the end, or -1. */
int fw_lines_next(struct fw_lines *lines);
void fw_lines_free(struct fw_lines *lines);

/* Fails with the place of the current object. Its first refusal stands. */
int fw_lines_refuse(struct fw_lines *lines, const char *format, ...) FW_PRINTF(2, 3);

static inline bool
fw_lines_has(const struct fw_lines *lines, enum fw_line_key key)
{
	return lines->values[key] != NULL;
}

extern const char *const fw_key_names[FW_KEYS + 1];

/* These return `usual` if the key is absent. If they refuse a value, what they return is in range.
 */
uint64_t fw_lines_number(struct fw_lines *lines, enum fw_line_key key, uint64_t most,
			 uint64_t usual);
bool fw_lines_flag(struct fw_lines *lines, enum fw_line_key key, bool usual);
fw_time fw_lines_time(struct fw_lines *lines, enum fw_line_key key, fw_time usual);

/* Unsigned, or negative in two's complement. */
uint64_t fw_lines_operand(struct fw_lines *lines, enum fw_line_key key, unsigned int bits,
			  uint64_t usual);

/* An index into `words`, which end with NULL. Case, spaces, dashes and underscores do not count. */
unsigned int fw_lines_choice(struct fw_lines *lines, enum fw_line_key key, const char *const *words,
			     unsigned int usual);

/* Pairs of hexadecimal digits, perhaps after 0x or with separators. Returns how many. */
size_t fw_lines_bytes(struct fw_lines *lines, enum fw_line_key key, uint8_t *bytes, size_t most);
