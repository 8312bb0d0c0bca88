/* SPDX-License-Identifier: Apache-2.0 */
/* Lays out the DL messages (section 6.4), flitway's own among them, for any thread. */
#pragma once

#include "base/bytes.h"

/* Raise it with any change after which two releases cannot share a link. Revision 1 sent none. */
#define FW_PROTOCOL_REVISION 2

#define FW_DL_CLASS 5, 2
#define FW_DL_KIND(message_class, type) ((message_class) << 2 | (type) << 6)
#define FW_DL_KIND_MASK FW_DL_KIND(0xf, 0x7)

enum fw_dl_kind {
	FW_DL_NO_OP = FW_DL_KIND(0, 0),
	FW_DL_TL_RATE = FW_DL_KIND(0, 4),
	FW_DL_DEVICE_ID = FW_DL_KIND(0, 5),
	FW_DL_PORT_NUMBER = FW_DL_KIND(0, 6),
	FW_DL_UART_DATA = FW_DL_KIND(1, 0),
	FW_DL_UART_CREDIT = FW_DL_KIND(1, 1),
	FW_DL_UART_RESET = FW_DL_KIND(1, 6),
	FW_DL_UART_RESET_ANSWER = FW_DL_KIND(1, 7),
	FW_DL_NEGOTIATION = FW_DL_KIND(8, 4),
	/* Extension, in a reserved class: between the processes of a pod, never to an external
	 * node. */
	FW_DL_NOTICE = FW_DL_KIND(15, 0),
	FW_DL_LINK_STATUS = FW_DL_KIND(15, 1),
	FW_DL_REVISION = FW_DL_KIND(15, 2),
	FW_DL_DIGEST_HIGH = FW_DL_KIND(15, 3),
	FW_DL_DIGEST_LOW = FW_DL_KIND(15, 4),
	FW_DL_ROSTER = FW_DL_KIND(15, 5),
	FW_DL_SUBSCRIBE = FW_DL_KIND(15, 6),
};

#define FW_DL_IS_ANSWER 12, 12
#define FW_DL_RATE 31, 16
#define FW_DL_FULL_RATE 31250
#define FW_DL_VALID 31, 31
#define FW_DL_IS_ACCELERATOR 30, 29
#define FW_DL_ID 25, 16
#define FW_DL_PORT 27, 16
#define FW_DL_UART_WORDS 31, 27 /* that follow, less one */
#define FW_DL_NOTICE_VALUE 31, 9
#define FW_DL_STATUS_DRAINED 16, 16
#define FW_DL_STATUS_QUARANTINED 17, 17
#define FW_DL_STATUS_HALVINGS 19, 18
#define FW_DL_REVISION_NUMBER 31, 24
#define FW_DL_REJOINING 16, 16
#define FW_DL_DIGEST_HALF 31, 9
#define FW_DL_DIGEST_HALF_BITS 23
#define FW_DL_ROSTER_CHARACTERS 3 /* in ASCII, the first lowest */
#define FW_DL_ROSTER_CHARACTER(index) 17 + 7 * (index), 11 + 7 * (index)

/* Extensions, in reserved classes: the state of one side of one link, for lib/lb. */
#define FW_DL_DEAD_LINK_CLASS 11
#define FW_DL_FOLD_CLASS 12
#define FW_DL_CONGESTION_CLASS 13
#define FW_DL_LINK_STATE_CLASS 14
#define FW_DL_LINK 31, 18 /* its position in the pod */
#define FW_DL_SIDE 17, 17
#define FW_DL_LEVEL 16, 9
#define FW_DL_ADVERTISEMENT 16, 6

#define FW_DL_TARGET 19, 16
#define FW_DL_COMMAND 23, 20
#define FW_DL_RESPONSE 27, 24
#define FW_DL_ONLINE 0x8 /* in a target or response, beside the channel */
#define FW_DL_TL_CHANNEL 0

enum fw_dl_command {
	FW_DL_REQUEST = 4,
	FW_DL_ACCEPT = 6,
	FW_DL_REFUSE = 7,
	FW_DL_PENDING = 8,
};

static inline uint32_t
fw_dl_negotiation(enum fw_dl_command command, unsigned int target, unsigned int response)
{
	return FW_DL_NEGOTIATION | fw_put_bits(command, FW_DL_COMMAND) |
	       fw_put_bits(target, FW_DL_TARGET) | fw_put_bits(response, FW_DL_RESPONSE);
}

/* Takes the first characters of `text`, of which there are `left`. */
static inline uint32_t
fw_dl_roster(const char *text, size_t left)
{
	uint32_t word = FW_DL_ROSTER;

	for (unsigned int index = 0; index < FW_MIN(left, FW_DL_ROSTER_CHARACTERS); index++)
		word |= fw_put_bits((uint8_t)text[index], FW_DL_ROSTER_CHARACTER(index));
	return word;
}

static inline char
fw_dl_roster_character(uint32_t word, unsigned int index)
{
	return (char)fw_get_bits(word, FW_DL_ROSTER_CHARACTER(index));
}

/* Tells messages from the raw words that follow a long one. `raw_words` starts as zero. */
static inline bool
fw_dl_is_message(uint32_t word, uint8_t *raw_words)
{
	if (*raw_words > 0) {
		--*raw_words;
		return false;
	}
	if ((word & FW_DL_KIND_MASK) == FW_DL_UART_DATA)
		*raw_words = fw_get_bits(word, FW_DL_UART_WORDS) + 1;
	return true;
}
