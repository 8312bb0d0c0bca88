/* SPDX-License-Identifier: Apache-2.0 */
/* Lays out the TL's control fields and messages (UALink_200 1.0, section 5.9), for any thread. */
#pragma once

#include "base/bytes.h"

#define FW_SECTOR 4
#define FW_CONTROL_SECTORS 8

/* A field's top four bits. */
enum fw_field_type {
	FW_FIELD_CREDITS,
	FW_FIELD_REQUEST,
	FW_FIELD_RESPONSE,
	FW_FIELD_SHORT_REQUEST,
	FW_FIELD_SHORT_BEAT,
	FW_FIELD_SHORT_RESPONSE,
	FW_FIELD_TYPES,
};

/* The first byte of a half whose message bit is set. */
enum fw_tl_message {
	FW_TL_NO_OP = 0x00,
	FW_TL_CREDITS_COMPLETE = 0x01,
	FW_TL_POISON = 0x20,
};

/* Pacing (section 5.7): how far a sender's fields may run ahead of one for each TL flit. */
#define FW_REQUEST_ALLOWANCE 4
#define FW_RESPONSE_ALLOWANCE 8

/* Each macro is a highest and a lowest bit, for fw_get_bits() and fw_put_bits(). */
#define FW_CREDITS_REQUEST_COMMANDS 27, 22
#define FW_CREDITS_RESPONSE_COMMANDS 21, 16
#define FW_CREDITS_REQUEST_DATA 15, 8
#define FW_CREDITS_RESPONSE_DATA 7, 0

#define FW_REQUEST_TYPE 127, 124
#define FW_REQUEST_CMD 123, 118
#define FW_REQUEST_VC 117, 116
#define FW_REQUEST_ASI 115, 114
#define FW_REQUEST_TAG 113, 103
#define FW_REQUEST_POOL 102, 102
#define FW_REQUEST_ATTR 101, 94
#define FW_REQUEST_LEN 93, 88
#define FW_REQUEST_META 87, 80
#define FW_REQUEST_ADDR 79, 25
#define FW_REQUEST_SRC 24, 15
#define FW_REQUEST_DST 14, 5
#define FW_REQUEST_CLOAD 4, 4
#define FW_REQUEST_CWAY 3, 2
#define FW_REQUEST_BEATS 1, 0

#define FW_RESPONSE_TYPE 63, 60
#define FW_RESPONSE_VC 59, 58
#define FW_RESPONSE_TAG 57, 47
#define FW_RESPONSE_POOL 46, 46
#define FW_RESPONSE_LEN 45, 44
#define FW_RESPONSE_OFFSET 43, 42
#define FW_RESPONSE_STATUS 41, 38
#define FW_RESPONSE_READ 37, 37
#define FW_RESPONSE_LAST 36, 36
#define FW_RESPONSE_SRC 35, 26
#define FW_RESPONSE_DST 25, 16
#define FW_RESPONSE_TOKEN 15, 0 /* extension, in unassigned bits: see token.h */

#define FW_SHORT_REQUEST_TYPE 63, 60
#define FW_SHORT_REQUEST_CMD 59, 57
#define FW_SHORT_REQUEST_VC 56, 55
#define FW_SHORT_REQUEST_ASI 54, 53
#define FW_SHORT_REQUEST_TAG 52, 42
#define FW_SHORT_REQUEST_POOL 41, 41
#define FW_SHORT_REQUEST_LEN 40, 39
#define FW_SHORT_REQUEST_META 38, 36
#define FW_SHORT_REQUEST_ADDR 35, 22
#define FW_SHORT_REQUEST_SRC 21, 12
#define FW_SHORT_REQUEST_DST 11, 2
#define FW_SHORT_REQUEST_CWAY 1, 0

/* The two short responses differ only in their type and lowest bits. */
#define FW_SHORT_RESPONSE_TYPE 31, 28
#define FW_SHORT_RESPONSE_VC 27, 26
#define FW_SHORT_RESPONSE_TAG 25, 15
#define FW_SHORT_RESPONSE_POOL 14, 14
#define FW_SHORT_RESPONSE_DST 13, 4
#define FW_SHORT_RESPONSE_LEN 3, 2
#define FW_SHORT_RESPONSE_READ 1, 1
#define FW_SHORT_BEAT_OFFSET 3, 2
#define FW_SHORT_BEAT_LAST 1, 1
/* A short response's tag lies so much lower than a long one's. */
#define FW_SHORT_RESPONSE_SHIFT 32

enum fw_short_command {
	FW_SHORT_READ = 0,
	FW_SHORT_WRITE = 4,
	FW_SHORT_WRITE_FULL = 6,
};

/* The same layouts as data, for tools that show every bit. */
struct fw_field_part {
	const char *name; /* NULL ends the list */
	uint8_t high, low;
};

struct fw_field_layout {
	const char *name;
	uint8_t sectors;
	const struct fw_field_part *parts;
};

extern const struct fw_field_layout fw_field_layouts[FW_FIELD_TYPES];

/* The first field of a control half, from sector 7 down, that is reserved or misplaced; or NULL. */
const char *fw_control_fault(const uint8_t *control);
