/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Turns captured packets into flits, transactions and violations, on the caller's thread. It
 * follows each end's session as the far end would, and needs bounded memory for any number of them.
 * Any bytes are safe.
 */
#pragma once

#include "files/packet.h"
#include "ualink/dl/pack.h"

/* Sessions that are followed at once. Past that, the one that is longest silent is forgotten. */
#define FW_MAX_DIRECTIONS 4096
#define FW_TL_FLITS_PER_FLIT 10

enum fw_secrecy {
	FW_IN_CLEAR,
	FW_SEALED, /* its tag, address bits 17 to 2, byte enables and data are ciphertext */
	FW_OPENED,
};

enum fw_sender {
	FW_SENDER_ACCELERATOR,
	FW_SENDER_SWITCH,
	FW_SENDER_UNKNOWN, /* like its peer, but the capture lacks the IDs that say which */
};

/* Where in a capture something was seen. */
struct fw_origin {
	uint64_t frame;
	fw_time time; /* since the first packet */
	uint32_t session, peer_session;
	uint32_t position; /* of the flit */
	uint16_t channel;
	uint8_t flags;	 /* of the carrier; a clean start only with the frame's first flit */
	uint8_t sender;	 /* an enum fw_sender, unless the flags show a switch already */
	uint8_t secrecy; /* of a transaction: an enum fw_secrecy */
};

enum fw_flit_fate {
	FW_FATE_ACCEPTED,
	FW_FATE_DUPLICATE,
	FW_FATE_OUT_OF_ORDER, /* it is shown again if it is accepted later */
	FW_FATE_SKIPPED,      /* for want of a clean start */
	FW_FATE_BAD_CRC,
	FW_FATES,
};

enum fw_half_role {
	FW_HALF_CONTROL,
	FW_HALF_DATA,
	FW_HALF_ENABLES,
	FW_HALF_TAGS,
	FW_HALF_MESSAGE,
	FW_HALF_EMPTY,
	FW_HALF_ROLES,
};

struct fw_flit_view {
	const uint8_t *bytes;
	enum fw_flit_fate fate;
	/* Of an accepted payload flit: its DL messages, and the TL flits that end in it. */
	struct fw_dl_messages messages;
	uint8_t raw_messages; /* bit n: word n belongs to a long message */
	unsigned int tl_flit_count;
	const uint8_t *tl_flits;
	uint8_t roles[FW_TL_FLITS_PER_FLIT][2];
};

/* Each is optional. What it is shown is valid during the call. */
struct fw_decoder_sink {
	void (*flit)(struct fw_decoder_sink *sink, const struct fw_origin *origin,
		     const struct fw_flit_view *flit);
	void (*transaction)(struct fw_decoder_sink *sink, const struct fw_origin *origin,
			    const struct fw_txn *txn);
	void (*violation)(struct fw_decoder_sink *sink, const struct fw_origin *origin,
			  const char *cause);
};

struct fw_decoder_totals {
	uint64_t packets;
	uint64_t frames; /* of the carrier's EtherType */
	uint64_t valid_frames;
	uint64_t transactions[FW_TXN_KINDS];
	uint64_t violations;
	uint64_t sealed, opened; /* transactions: those that stayed so, and the others */
	uint64_t corrected_flits;
	uint64_t snapped_frames; /* cut short by the snap length */
	uint32_t snap_length;
	uint64_t skipped_flits; /* of payload */
	uint64_t holes;		/* times that flits were missing, and no replay made up for them */
	uint64_t first_hole_frame;
	uint32_t link_types[4]; /* the first few that packets had */
	uint32_t link_type_count;
};

struct fw_decoder;
struct fw_opener;

struct fw_decoder *fw_decoder_create(struct fw_decoder_sink *sink, struct fw_error *error);

/* NULL is allowed. */
void fw_decoder_destroy(struct fw_decoder *decoder);

/* Has it open what it can. `opener` must outlive it. */
void fw_decoder_use_keys(struct fw_decoder *decoder, struct fw_opener *opener);

void fw_decoder_feed(struct fw_decoder *decoder, const struct fw_packet *packet);

/* At the end of the capture: gives out what was waiting for frames that will not come. */
void fw_decoder_finish(struct fw_decoder *decoder);

const struct fw_decoder_totals *fw_decoder_totals(const struct fw_decoder *decoder);

/* Says what could not be decoded, and why. False if there is nothing to say. */
bool fw_decoder_explain(const struct fw_decoder_totals *totals, struct fw_error *note);

/* link_layer.c: where a packet's carrier header starts, or NULL if it is of another protocol. */
const uint8_t *fw_packet_carrier(const struct fw_packet *packet);

/* "Ethernet", "Raw IP" and so on. */
const char *fw_link_type_name(uint32_t link_type);
