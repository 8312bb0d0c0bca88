/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Holds what a decoder knows about one direction of a link, on the caller's thread. decoder.c finds
 * the direction for each frame, numbering.c checks its flit headers, ordering.c picks out each
 * payload flit once and in order, and contents.c parses those.
 */
#pragma once

#include <sys/queue.h>

#include "decode/decoder.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/sequence.h"
#include "ualink/tl/parser.h"

#define FW_DIRECTION_BUCKETS (2 * FW_MAX_DIRECTIONS)

/* A flit with a good CRC. */
struct fw_captured_flit {
	struct fw_origin origin;
	const uint8_t *bytes;
};

/* The sender's numbers, in the order of sending. All zero knows nothing. */
struct fw_numbering {
	uint16_t previous, newest; /* zero if flits have been missed since */
	uint8_t short_run;
	uint16_t since_clean_start;
};

struct fw_ordering {
	bool started;
	struct fw_sequence sequence;
	uint32_t resume_at; /* the position after the last accepted flit */
	uint32_t next_at;   /* the position after the last flit that was tried */
	/* Since then: how far the sender's numbers have run ahead, and how many more they may. */
	uint32_t lead, possible_lead;
	bool missing;
	/* The flits since `resume_at`, by position. */
	TAILQ_HEAD(fw_held_list, fw_held_flit) held;
	uint32_t held_count;
};

struct fw_contents {
	uint8_t raw_words;
	uint8_t allowance[FW_TXN_KINDS];
	int32_t unpaired_poison; /* halves, less two for each poisoned beat */
	/* What it has granted, less what its peer has spent: only if both are `whole`. */
	struct fw_tx_credits tx_credits;
	struct fw_tl_rest rest;
	struct fw_tl_parser parser;
};

struct fw_direction {
	struct fw_decoder *decoder;
	LIST_ENTRY(fw_direction) in_bucket;
	TAILQ_ENTRY(fw_direction) by_age;
	uint32_t session, peer_session;
	uint16_t channel;
	uint8_t flags;
	bool gave_id;
	uint8_t sender;	       /* an enum fw_sender */
	bool whole;	       /* nothing has been missed since the session began */
	uint32_t position;     /* of the next new frame */
	uint16_t acknowledged; /* by this end, or zero */
	/* A lack of credits, held back until the peer's next frame shows that none were missed. */
	const char *credit_violation;
	struct fw_origin credit_violation_at;
	struct fw_numbering numbering;
	struct fw_ordering ordering;
	struct fw_contents *contents; /* NULL until there is a payload flit */
};

struct fw_decoder {
	struct fw_decoder_sink *sink;
	struct fw_opener *opener; /* or NULL */
	struct fw_decoder_totals totals;
	fw_time first_time, time;
	struct fw_txn_pool pool;
	uint8_t corrected[FW_CODED_FLIT];
	uint32_t direction_count, held_count;
	TAILQ_HEAD(, fw_direction) directions;
	LIST_HEAD(fw_bucket, fw_direction) buckets[FW_DIRECTION_BUCKETS];
};

/* direction.c */
void fw_decoder_report_violation(struct fw_decoder *decoder, const struct fw_origin *origin,
				 const char *cause);
void fw_decoder_show(struct fw_decoder *decoder, const struct fw_captured_flit *flit,
		     enum fw_flit_fate fate);
struct fw_bucket *fw_direction_bucket(struct fw_decoder *decoder, uint16_t channel,
				      uint32_t session);
/* These two return NULL if there is none. */
struct fw_direction *fw_direction_find(struct fw_decoder *decoder, uint16_t channel,
				       uint32_t session);
struct fw_direction *fw_direction_peer(const struct fw_direction *direction);

/* numbering.c: for each flit in the order of sending. Returns the rule that it breaks, or NULL. */
const char *fw_numbering_check(struct fw_numbering *numbering, const struct fw_captured_flit *flit);

/* ordering.c */
void fw_ordering_take(struct fw_direction *direction, const struct fw_captured_flit *flit);
/* A flit of a frame that was repeated or overtaken. */
void fw_ordering_take_late(struct fw_direction *direction, const struct fw_captured_flit *flit);
/* The peer has these flits, so if the capture lacks one, no replay will bring it. */
void fw_ordering_acknowledged(struct fw_direction *direction, uint16_t number);
/* No more frames will come. */
void fw_ordering_finish(struct fw_direction *direction);

/* contents.c. False after a violation that leaves no way on before the next clean start. */
bool fw_contents_take(struct fw_direction *direction, const struct fw_captured_flit *flit);
void fw_contents_free(struct fw_direction *direction);
