/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Formats one record straight into a buffer, as a JSON line or as KEY=VALUE text, on the caller's
 * thread. It is many times faster than printf(). Keys and strings are the program's own, and need
 * no escapes.
 */
#pragma once

#include <string.h>

#include "base/common.h"

#define FW_MAX_RECORD 32768

/* Records on their way to a file. Zero it, set `descriptor`, and flush it at the end. */
struct fw_record_buffer {
	int descriptor;
	int failure; /* the first, as an errno value */
	size_t used;
	char bytes[4 * FW_MAX_RECORD];
};

void fw_record_flush(struct fw_record_buffer *output);

struct fw_record {
	struct fw_record_buffer *output; /* or NULL */
	char *at;
	bool json;
	bool first; /* nothing is in the open object or list yet */
};

struct fw_record fw_record_begin(struct fw_record_buffer *output, bool json);

/* In the caller's buffer instead. After fw_record_end(), `at` is where the record ends. */
struct fw_record fw_record_begin_at(char *buffer, bool json);
void fw_record_end(struct fw_record *record);

/* Plain text, for columns. Numbers are right-aligned in `width`, and strings left-aligned. */
void fw_record_put_decimal(struct fw_record *record, uint64_t value, unsigned int width);
void fw_record_put_hex(struct fw_record *record, uint64_t value, unsigned int least_digits);
void fw_record_put_bytes(struct fw_record *record, const uint8_t *bytes, size_t length);
void fw_record_put_seconds(struct fw_record *record, fw_time time, unsigned int width);
void fw_record_pad(struct fw_record *record, const char *start, unsigned int width);

FW_INLINE void
fw_record_put(struct fw_record *record, const char *text)
{
	record->at = mempcpy(record->at, text, strlen(text));
}

FW_INLINE void
fw_record_key(struct fw_record *record, const char *key)
{
	if (!record->json) {
		fw_record_put(record, " ");
		fw_record_put(record, key);
		fw_record_put(record, "=");
		return;
	}
	if (!record->first)
		fw_record_put(record, ", ");
	record->first = false;
	fw_record_put(record, "\"");
	fw_record_put(record, key);
	fw_record_put(record, "\": ");
}

FW_INLINE void
fw_record_quote(struct fw_record *record)
{
	if (record->json)
		fw_record_put(record, "\"");
}

FW_INLINE void
fw_record_number(struct fw_record *record, const char *key, uint64_t value)
{
	fw_record_key(record, key);
	fw_record_put_decimal(record, value, 0);
}

FW_INLINE void
fw_record_flag(struct fw_record *record, const char *key, bool value)
{
	fw_record_key(record, key);
	fw_record_put(record, value ? "true" : "false");
}

void fw_record_string(struct fw_record *record, const char *key, const char *value);
void fw_record_hex(struct fw_record *record, const char *key, uint64_t value);
void fw_record_bytes(struct fw_record *record, const char *key, const uint8_t *bytes,
		     size_t length);

/* A list of objects. In text, each object is a line of its own, led by `label`. */
void fw_record_open_list(struct fw_record *record, const char *key);
void fw_record_open_item(struct fw_record *record, const char *label);
void fw_record_close(struct fw_record *record, const char *bracket);
