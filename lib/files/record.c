/* SPDX-License-Identifier: Apache-2.0 */
/* Formats numbers, bytes and lists for a record, on the caller's thread. */
#include "files/record.h"

#include <errno.h>
#include <tmmintrin.h>

#include "files/output_file.h"

static const char digits[] = "0123456789abcdef";

void
fw_record_flush(struct fw_record_buffer *output)
{
	if (output->failure == 0 &&
	    fw_write_all(output->descriptor, output->bytes, output->used) < output->used)
		output->failure = errno;
	output->used = 0;
}

struct fw_record
fw_record_begin_at(char *buffer, bool json)
{
	struct fw_record record = {.at = buffer, .json = json, .first = true};

	if (json)
		fw_record_put(&record, "{");
	return record;
}

struct fw_record
fw_record_begin(struct fw_record_buffer *output, bool json)
{
	struct fw_record record;

	if (sizeof(output->bytes) - output->used < FW_MAX_RECORD)
		fw_record_flush(output);
	record = fw_record_begin_at(output->bytes + output->used, json);
	record.output = output;
	return record;
}

void
fw_record_end(struct fw_record *record)
{
	if (record->json)
		fw_record_put(record, "}");
	fw_record_put(record, "\n");
	if (record->output != NULL)
		record->output->used = record->at - record->output->bytes;
}

void
fw_record_put_decimal(struct fw_record *record, uint64_t value, unsigned int width)
{
	unsigned int length = 1;
	char *at = record->at;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		length++;
	for (; width > length; width--)
		*at++ = ' ';
	record->at = at + length;
	for (; length > 0; value /= 10)
		at[--length] = digits[value % 10];
}

void
fw_record_put_hex(struct fw_record *record, uint64_t value, unsigned int least_digits)
{
	unsigned int length = (64 - __builtin_clzll(value | 1) + 3) / 4;
	char *at = record->at;

	length = FW_MAX(length, least_digits);
	record->at += length;
	for (; length > 0; value >>= 4)
		at[--length] = digits[value % 16];
}

void
fw_record_put_bytes(struct fw_record *record, const uint8_t *bytes, size_t length)
{
	const __m128i table = _mm_loadu_si128((const __m128i *)digits), nibble = _mm_set1_epi8(0xf);
	char *at = record->at;

	for (; length >= sizeof(__m128i); length -= sizeof(__m128i), bytes += sizeof(__m128i)) {
		const __m128i some = _mm_loadu_si128((const __m128i *)bytes);
		const __m128i high = _mm_shuffle_epi8(table, _mm_srli_epi16(some, 4) & nibble);
		const __m128i low = _mm_shuffle_epi8(table, some & nibble);

		_mm_storeu_si128((__m128i *)at, _mm_unpacklo_epi8(high, low));
		_mm_storeu_si128((__m128i *)at + 1, _mm_unpackhi_epi8(high, low));
		at += 2 * sizeof(__m128i);
	}
	for (; length > 0; length--, bytes++) {
		*at++ = digits[*bytes >> 4];
		*at++ = digits[*bytes & 0xf];
	}
	record->at = at;
}

void
fw_record_put_seconds(struct fw_record *record, fw_time time, unsigned int width)
{
	char *point;

	fw_record_put_decimal(record, time / FW_SECOND, width);
	/* The leading one keeps the zeros, and becomes the point. */
	point = record->at;
	fw_record_put_decimal(record, FW_SECOND + time % FW_SECOND, 0);
	*point = '.';
}

void
fw_record_pad(struct fw_record *record, const char *start, unsigned int width)
{
	char *at = record->at;

	while (at < start + width)
		*at++ = ' ';
	record->at = at;
}

void
fw_record_string(struct fw_record *record, const char *key, const char *value)
{
	fw_record_key(record, key);
	fw_record_quote(record);
	fw_record_put(record, value);
	fw_record_quote(record);
}

void
fw_record_hex(struct fw_record *record, const char *key, uint64_t value)
{
	fw_record_key(record, key);
	fw_record_quote(record);
	fw_record_put(record, "0x");
	fw_record_put_hex(record, value, 1);
	fw_record_quote(record);
}

void
fw_record_bytes(struct fw_record *record, const char *key, const uint8_t *bytes, size_t length)
{
	fw_record_key(record, key);
	fw_record_quote(record);
	fw_record_put_bytes(record, bytes, length);
	fw_record_quote(record);
}

void
fw_record_open_list(struct fw_record *record, const char *key)
{
	if (!record->json)
		return;
	fw_record_key(record, key);
	fw_record_put(record, "[");
	record->first = true;
}

void
fw_record_open_item(struct fw_record *record, const char *label)
{
	if (record->json) {
		fw_record_put(record, record->first ? "{" : ", {");
	} else {
		fw_record_put(record, "\n");
		fw_record_put(record, label);
	}
	record->first = true;
}

void
fw_record_close(struct fw_record *record, const char *bracket)
{
	if (record->json)
		fw_record_put(record, bracket);
	record->first = false;
}
