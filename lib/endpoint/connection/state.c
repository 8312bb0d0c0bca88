/* SPDX-License-Identifier: Apache-2.0 */
/* Resets a connection, times its next hello and queues what it sends, on the worker. */
#include "endpoint/connection/connection.h"

#include "ualink/tl/stream.h"

#define RETRY_SHARE 16 /* of the RTO */

uint16_t
fw_connection_stamp(struct fw_connection *connection, struct fw_txn *request, bool follows)
{
	if (connection->endpoint->keys == NULL)
		return fw_request_stamp(request, &connection->stamp, follows);
	if (fw_command_has_epoch(request->header.command))
		request->header.meta = connection->epoch;
	return 0;
}

void
fw_connection_transmit(struct fw_connection *connection, struct fw_txn *wire,
		       const struct fw_txn *plain, struct fw_streams *streams, uint16_t port)
{
	fw_tag_queue(&connection->originator->tags[plain->header.tag], port, connection->node->now);
	wire->own_tag = plain->header.tag;
	wire->credit.port = FW_NO_PORT;
	if (streams != NULL) {
		fw_stream_seal(&streams->of[FW_STREAM_REQUESTS], wire, plain);
	} else if (wire != plain) {
		wire->header = plain->header;
		fw_copy_halves(wire->payload, plain->payload, plain->header.halves);
		fw_store64(wire->auth_tag, 0);
	}
	fw_link_send(connection->node->link_at[port], wire);
}

struct fw_txn *
fw_connection_buffer(const struct fw_connection *connection)
{
	const struct fw_ends *ends = &connection->ends;
	struct fw_txn *request = fw_txn_get(&connection->node->pool);

	request->header = (struct fw_txn_header){.src = ends->originator,
						 .dst = ends->completer,
						 .vc = ends->vc,
						 .traffic_class = ends->vc};
	fw_store64(request->auth_tag, 0);
	return request;
}

void
fw_control_submit(struct fw_connection *connection, struct fw_txn *request,
		  enum fw_control_request purpose, uint16_t port)
{
	struct fw_originator *originator = connection->originator;
	const bool is_hello = purpose != FW_CONTROL_TABLE_READ;
	struct fw_tag *record;

	fw_originator_track(originator, &connection->all->source, request, purpose);
	fw_originator_start_clock(originator, request->header.tag);
	record = &originator->tags[request->header.tag];
	record->connection = connection;
	record->token = is_hello ? fw_request_digest(request)
				 : fw_connection_stamp(connection, request, false);
	fw_tag_list_move(record, &connection->control, false);
	fw_connection_transmit(
		connection, request, request,
		is_hello ? NULL : fw_connection_plane(connection, port)->handshake.streams, port);
}

void
fw_control_cancel(struct fw_connection *connection, uint32_t plane)
{
	for (struct fw_tag *record = TAILQ_FIRST(&connection->control.records), *next;
	     record != NULL; record = next) {
		next = TAILQ_NEXT(record, in_list);
		if (plane == FW_NONE || connection->endpoint->plane_of_port[record->port] == plane)
			fw_originator_complete(connection->originator, record, FW_STATUS_TIMEOUT);
	}
}

static void
retry_at(struct fw_connection *connection, fw_time when)
{
	connection->retry.at = when;
	connection->retry.unanswered = 0;
	connection->retry.tries_each_path = false;
	fw_connection_wake(connection, FW_MAX(when, connection->node->now));
}

void
fw_connection_retry_now(struct fw_connection *connection)
{
	retry_at(connection, 0);
}

/* Soon at first, and more slowly the longer the attempts have failed. */
void
fw_connection_retry_later(struct fw_connection *connection)
{
	const fw_time now = connection->node->now, rto = connection->all->min_rto;

	retry_at(connection, now + FW_MAX(rto / RETRY_SHARE,
					  FW_MIN((now - connection->retry.began_at) / 4, rto / 2)));
}

static void
split_runs(struct fw_connection *connection)
{
	struct fw_originator *originator = connection->originator;

	for (struct fw_tag *record = TAILQ_FIRST(&connection->in_flight.records), *next;
	     record != NULL; record = next) {
		next = TAILQ_NEXT(record, in_list);
		fw_originator_single_out(originator, record - originator->tags);
	}
}

void
fw_connection_reset(struct fw_connection *connection)
{
	split_runs(connection);
	connection->state = FW_CONNECTION_CONNECTING;
	connection->uses_older_key &= connection->generation == connection->all->generation;
	connection->hellos = connection->refused = 0;
	for (uint32_t index = 0; index < connection->endpoint->plane_count; index++) {
		struct fw_outbound_plane *plane = &connection->planes[index];

		fw_streams_drop(&plane->handshake.streams);
		plane->tries = 0;
		plane->next_hello = 0;
	}
	fw_control_cancel(connection, FW_NONE);
	if (connection->retry.idle_rounds++ == 0)
		connection->retry.began_at = connection->node->now;
	if (connection->retry.idle_rounds > 2)
		fw_connection_retry_later(connection);
	else
		fw_connection_retry_now(connection);
}

void
fw_connections_note_incarnation(struct fw_connections *all, uint16_t peer, uint64_t incarnation)
{
	for (uint8_t vc = 0; vc < FW_CHANNELS; vc++) {
		struct fw_connection *connection = all->by_index[fw_connection_index(peer, vc)];

		if (connection != NULL && fw_connection_is_sending(connection) &&
		    connection->peer_incarnation != incarnation)
			fw_connection_reset(connection);
	}
}
