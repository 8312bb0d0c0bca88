/* SPDX-License-Identifier: Apache-2.0 */
/* A TL encoder and a parser on one stream, without a link. */
#pragma once

#include "ualink/tl/encoder.h"
#include "ualink/tl/field.h"
#include "ualink/tl/parser.h"
#include "ualink/traffic.h"

#define CODEC_BUFFERS 4096

struct codec {
	struct fw_tl_stream stream;
	struct fw_tl_encoder encoder;
	struct fw_rx_credits rx_credits; /* what the encoder grants; at first it owes nothing */
	struct fw_tl_parser parser;
	struct fw_credit_counts permitted; /* what the parser allows; at first plenty */
	struct fw_tx_credits tx_credits;   /* what the parser has been granted */
	struct fw_txn_pool pool;
	struct fw_txn_list sent, received;
};

struct codec *codec_create(void);
void codec_destroy(struct codec *codec);

/* A buffer whose header is zero, but paid from the pool. */
struct fw_txn *codec_txn(struct codec *codec);

/* Encodes all that is ready, down to the last half, and returns the flits that it took. */
unsigned int codec_encode(struct codec *codec);

/* Adds a flit of zeros to the stream, for the caller to fill. */
uint8_t *codec_flit(struct codec *codec, unsigned int message_bits);

/* Returns the rule that the stream breaks, or "". */
const char *codec_parse(struct codec *codec);

/* Parses, and checks that all that was sent has come, each kind in its order. */
void codec_assert_delivered(struct codec *codec);

/* Fields by the layout table. The parts of a new one are given as "name=number name=number". */
fw_u128 field_of(enum fw_field_type type, const char *parts);
uint64_t field_get(fw_u128 field, enum fw_field_type type, const char *name);
void field_set(fw_u128 *field, enum fw_field_type type, const char *name, uint64_t value);
void field_put(uint8_t *half, unsigned int sector, enum fw_field_type type, const char *parts);
