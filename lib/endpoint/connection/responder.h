/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The responder is the completer's end of connections, on the accelerator's worker. It answers
 * hellos, opens requests, and refuses those of a past epoch, so that its duplicate-detection table
 * stands still while the originator reads it.
 */
#pragma once

#include "endpoint/connection/dedup.h"
#include "endpoint/connection/endpoint.h"

struct fw_epoch {
	uint64_t incarnation; /* of the originator; zero before any hello */
	uint32_t round;
	uint8_t number;
};

struct fw_inbound_plane {
	struct fw_handshake_responder handshake;
	uint16_t port; /* that its responses keep to */
};

struct fw_inbound {
	struct fw_epoch epoch;
	struct fw_epoch earlier; /* the last of the incarnation before */
	struct fw_stamp stamp;	 /* without a key */
	bool reported_mismatch;
	struct fw_dedup_table dedup;
	struct fw_inbound_plane planes[];
};

/* Zero it, and set `endpoint`. */
struct fw_responder {
	struct fw_endpoint *endpoint;
	/* Optional: the raw traces that are playing. Their tokens are those of another run. */
	const atomic_uint *raw_traces;
	struct fw_inbound *connections[FW_CONNECTIONS];
};

enum fw_responder_result {
	FW_ACCEPTED, /* it is in clear, and is to be carried out */
	FW_ANSWERED, /* it has become its response */
	FW_DROPPED,
};

/* What fw_responder_respond() must know of a request. Zero it. */
struct fw_reply {
	struct fw_inbound *recorded_in; /* or NULL */
	struct fw_inbound_plane *plane; /* whose streams seal the response, or NULL */
	uint16_t token;
	uint64_t incarnation; /* of the originator, if it was a hello */
};

enum fw_responder_result fw_responder_take(struct fw_responder *responder, struct fw_txn *request,
					   struct fw_reply *reply);

/*
 * Accepts a whole run of Reads or WriteFulls for memory, which all get this reply. False, with
 * nothing changed, if its requests must be taken singly.
 */
bool fw_responder_take_run(struct fw_responder *responder, struct fw_txn *run,
			   struct fw_reply *reply);

/* Forgets every connection. It can be used again afterwards. */
void fw_responder_free(struct fw_responder *responder);

/* Records a response or a run in the table, and gives it its token or seals it. Returns its port.
 */
static inline uint16_t
fw_responder_respond(const struct fw_reply *reply, struct fw_txn *response)
{
	struct fw_stream *stream;

	if (reply->recorded_in != NULL && response->header.status == FW_STATUS_OK)
		fw_dedup_table_enter(&reply->recorded_in->dedup, response);
	response->header.token = reply->token;
	if (reply->plane == NULL)
		return response->credit.port;
	stream = fw_stream_for(reply->plane->handshake.streams, response);
	if (fw_txn_is_run(response))
		fw_stream_seal_run_in_place(stream, response);
	else
		fw_stream_seal(stream, response, response);
	return reply->plane->port;
}
