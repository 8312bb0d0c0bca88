/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The completer's end of connections: it answers hellos, opens requests, and refuses those of a
 * past term, so that its ledger stands still while the originator reads it.
 */
#pragma once

#include "endpoint/ledger.h"
#include "endpoint/party.h"
#include "endpoint/stamp.h"

struct fw_term {
	uint64_t incarnation; /* of the originator; zero before any hello */
	uint32_t round;
	uint8_t epoch;
};

struct fw_inbound_plane {
	struct fw_streams *streams; /* or NULL */
	uint16_t port;		    /* that its responses keep to */
	/* Anybody can replay a hello, so what it offers waits for a request that opens with it. */
	struct fw_streams *offered;
	struct fw_term offered_term;
};

struct fw_inbound {
	struct fw_term term;
	struct fw_term earlier; /* the last of the incarnation before */
	struct fw_stamp stamp;	/* without a key */
	bool told_of_mismatch;
	struct fw_tag_ledger ledger;
	struct fw_inbound_plane planes[];
};

/* Zero it, and set `party`. */
struct fw_admission {
	struct fw_party *party;
	/* Optional: the raw traces that are playing. Their tokens are those of another run. */
	const atomic_uint *raw_traces;
	uint32_t end; /* of the connections that there are */
	struct fw_inbound *connections[FW_CONNECTIONS];
};

enum fw_ruling {
	FW_ADMITTED, /* it is in clear, and is to be carried out */
	FW_ANSWERED, /* it has become its response */
	FW_DROPPED,
};

/* What fw_admission_respond() must know of a request. Zero it. */
struct fw_admitted {
	struct fw_inbound *ledgered;	/* or NULL */
	struct fw_inbound_plane *plane; /* whose streams seal the response, or NULL */
	uint16_t token;
	uint64_t incarnation; /* of the originator, if it was a hello */
};

enum fw_ruling fw_admission_take(struct fw_admission *admission, struct fw_txn *request,
				 struct fw_admitted *admitted);

/* Forgets every connection. It can be used again afterwards. */
void fw_admission_free(struct fw_admission *admission);

/* Enters a response in the ledger, and gives it its token or seals it. Returns the port that it is
 * to take. */
static inline uint16_t
fw_admission_respond(const struct fw_admitted *admitted, struct fw_txn *response)
{
	if (admitted->ledgered != NULL && response->header.status == FW_STATUS_OK)
		fw_tag_ledger_enter(&admitted->ledgered->ledger, response);
	response->header.token = admitted->token;
	if (admitted->plane == NULL)
		return response->credit.port;
	fw_stream_seal(fw_stream_for(admitted->plane->streams, response), response, response);
	return admitted->plane->port;
}
