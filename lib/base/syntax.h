/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Turns JSON as people write it into strict JSON, which jansson then parses. On the caller's
 * thread.
 */
#pragma once

#include "base/error.h"

#define FW_MAX_NESTING 32
#define FW_MAX_VALUES 1000000
#define FW_MAX_PATH 256 /* of a key path such as links.0.mtu; longer ones are cut in messages */

#define FW_LEXER_LOOKAHEAD 3 /* the longest thing that it must see whole: a byte-order mark */
#define FW_LEXER_IN_STRING 256

/* Tells code from strings and comments. Zero it, and set `text` and `length`. */
struct fw_lexer {
	const uint8_t *text;
	size_t at, length;
	enum {
		FW_IN_CODE,
		FW_IN_STRING,
		FW_IN_LINE_COMMENT,
		FW_IN_BLOCK_COMMENT
	} context;
};

/*
 * Passes one or more bytes. It returns \n for any line end, a space for a comment or any other
 * blank, FW_LEXER_IN_STRING for what follows an opening quote, and otherwise the one byte.
 */
int fw_lexer_step(struct fw_lexer *lexer);

/*
 * Strict JSON with the same line numbers, to be freed. Comments, a byte-order mark and trailing
 * commas are gone. Numbers other than short integers become strings, so that no digit is lost in
 * a double. On failure, `line` is where, or 0.
 */
char *fw_syntax_clean(const char *text, size_t length, unsigned int *line, struct fw_error *error);

/* Whether `path` is `outer`, or a place inside it. `outer` ends after `length` bytes. */
bool fw_path_within(const char *path, const char *outer, size_t length);

/* The line of `path` in cleaned text, or of the nearest place around it; 0 if there is none. */
unsigned int fw_syntax_line_of(const char *text, const char *path, bool *exact);

/* The path of the last key or element that starts before `offset` in cleaned text. */
void fw_syntax_path_at(const char *text, size_t offset, char path[FW_MAX_PATH]);
