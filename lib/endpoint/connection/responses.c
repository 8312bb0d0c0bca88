/* SPDX-License-Identifier: Apache-2.0 */
/* Matches each response to a request or a hello of this epoch, or drops it, on the worker. */
#include "endpoint/connection/connection.h"

#define ROUND_TRIP_MEMORY 256

static bool
is_notice(const struct fw_txn_header *response)
{
	return fw_get_bits(response->token, FW_TOKEN_IS_NOTICE);
}

/* An external node's answer has no digest. It is in a secure vpod, where the MAC decides. */
static bool
answers_hello(const struct fw_tag *record, const struct fw_txn_header *response)
{
	if (record->request != NULL || record->completion.cookie == FW_CONTROL_TABLE_READ)
		return false;
	if (is_notice(response))
		return fw_get_bits(response->token, FW_TOKEN_DIGEST) == record->token;
	return !fw_pod_is_native(record->connection->node->pod, response->src);
}

/* A sealed request has been dropped, and with it the rest of its stream. */
static void
take_sealed_notice(struct fw_connection *connection, const struct fw_txn_header *notice)
{
	const unsigned int epoch = fw_get_bits(notice->token, FW_TOKEN_DIGEST);

	if (!is_notice(notice)) {
		connection->endpoint->counters->stray_responses++;
		return;
	}
	connection->unopened += notice->status != FW_STATUS_OK && epoch == connection->open_epoch;
	if (notice->status == FW_STATUS_OK || (epoch != connection->epoch && epoch != 0)) {
		/* Such as the answer to a hello that somebody replayed: it must shut nothing. */
		connection->endpoint->counters->stale_responses++;
	} else if (fw_connection_is_sending(connection) ||
		   connection->state == FW_CONNECTION_RECOVERING) {
		connection->was_denied |= notice->status != FW_STATUS_TIMEOUT;
		fw_connection_reset(connection);
	}
}

/* Whether it is sealed, and opens. */
static bool
open_response(struct fw_connection *connection, struct fw_txn *response)
{
	struct fw_streams *streams =
		fw_connection_plane(connection, response->credit.port)->handshake.streams;

	if (!fw_txn_is_sealed(response)) {
		take_sealed_notice(connection, &response->header);
		return false;
	}
	if (streams == NULL) {
		connection->saw_late_answer = true;
		connection->endpoint->counters->keyless++;
		return false;
	}
	if (fw_likely(fw_stream_open(fw_stream_for(streams, response), response)))
		return true;
	fw_endpoint_report_shut(connection->endpoint, &response->header);
	fw_connection_reset(connection);
	return false;
}

/*
 * A notice might be about an earlier request like this one, so the dedup table has the last word.
 * After a denial or a restart, the notices of the others are on their way and worth waiting for.
 */
static void
take_notice(struct fw_tag *record, const struct fw_txn_header *notice)
{
	struct fw_connection *connection = record->connection;
	const unsigned int kind = fw_get_bits(notice->token, FW_TOKEN_NOTICE);
	const bool is_for_table = record->request == NULL || record->result_tag != FW_NO_TAG;

	if (notice->status == FW_STATUS_OK ||
	    (!is_for_table &&
	     fw_get_bits(notice->token, FW_TOKEN_DIGEST) != fw_request_digest(record->request))) {
		connection->endpoint->counters->stale_responses++;
		return;
	}
	if (!is_for_table)
		record->refusal = notice->status;
	if (record->request != NULL && !fw_connection_is_sending(connection))
		return;
	if (is_for_table || kind == FW_NOTICE_TRY_AGAIN || kind == FW_NOTICE_NO_PATH) {
		fw_connection_reset(connection);
		return;
	}
	connection->refused++;
	connection->state = FW_CONNECTION_CLOSING;
	fw_connection_wake(connection, connection->node->now);
}

/*
 * A pause of either end says nothing of the next round trip, and ends with a burst of late answers.
 * So the estimate grows by no more than a bound, which is raised once in a round trip.
 */
static void
measure(struct fw_connection *connection, fw_time sent_at)
{
	const fw_time now = connection->node->now, known = connection->round_trip;

	if (sent_at >= connection->bounded_at) {
		connection->bounded_at = now;
		connection->round_trip_bound = connection->all->min_rto / 2 + 2 * known;
	}
	connection->round_trip = FW_MAX(FW_MIN(now - sent_at, connection->round_trip_bound),
					known - known / ROUND_TRIP_MEMORY);
}

static void
take_answer(struct fw_tag *record, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	struct fw_connection *connection = record->connection;

	if (fw_unlikely(header->beats != record->completion.beats)) {
		connection->endpoint->counters->stray_responses++;
		return;
	}
	if (header->status == FW_STATUS_OK && record->result_tag == FW_NO_TAG &&
	    fw_command_is_deduplicated(record->request->header.command))
		fw_tag_bits_flip(&connection->bits, header->tag);
	fw_tag_list_move(record, NULL, false);
	connection->max_in_flight += connection->max_in_flight < FW_TAGS;
	connection->overdue_epochs = 0;
	measure(connection, record->sent_at);
	fw_originator_take_response(connection->originator, response);
}

static bool
awaits(const struct fw_connection *connection, const struct fw_tag *record)
{
	return record->connection == connection && record->state == FW_TAG_SENT;
}

/* The response is in clear, or has been opened. */
static void
match(struct fw_connection *connection, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	const bool is_secure = connection->endpoint->keys != NULL;
	/* Under a key, that it has opened shows its epoch. */
	const bool is_notice_in_clear = !is_secure && is_notice(header);
	struct fw_tag *record = &connection->originator->tags[header->tag];

	fw_originator_single_out(connection->originator, header->tag);
	if (fw_unlikely(!awaits(connection, record) ||
			(record->request == NULL &&
			 record->completion.cookie != FW_CONTROL_TABLE_READ) ||
			(!is_secure && !is_notice_in_clear && header->token != record->token)))
		connection->endpoint->counters->stale_responses++;
	else if (fw_unlikely(is_notice_in_clear))
		take_notice(record, header);
	else if (fw_unlikely(record->request == NULL))
		fw_initiator_take(record, response);
	else
		take_answer(record, response);
}

static struct fw_connection *
connection_of(const struct fw_connections *all, const struct fw_txn_header *response)
{
	return response->has_source
		       ? all->by_index[fw_connection_index(response->src, response->vc)]
		       : NULL;
}

void
fw_connections_take(struct fw_connections *all, struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	const bool is_secure = all->endpoint->keys != NULL;
	struct fw_connection *connection = connection_of(all, header);
	struct fw_tag *record = &all->originator->tags[header->tag];

	if (fw_unlikely(connection == NULL)) {
		if (is_secure && fw_txn_is_sealed(response))
			all->endpoint->counters->keyless++;
		else
			all->endpoint->counters->stale_responses++;
		return;
	}
	if (!(is_secure && fw_txn_is_sealed(response)) && awaits(connection, record) &&
	    fw_unlikely(answers_hello(record, header))) {
		fw_initiator_take(record, response);
		return;
	}
	if (!is_secure || open_response(connection, response))
		match(connection, response);
}

/* Takes the responses from the item `from` on that answer one run. Returns how many, or zero. */
static uint32_t
take_answers(struct fw_connection *connection, const struct fw_txn *responses, uint32_t from)
{
	struct fw_originator *originator = connection->originator;
	const uint16_t tag = fw_item_tag(responses->items[from]);
	struct fw_tag *head = fw_originator_run_of(originator, tag);
	uint32_t count;

	if (head == NULL || head->connection != connection ||
	    head->completion.beats != responses->header.beats ||
	    (connection->endpoint->keys == NULL && head->token != responses->header.token))
		return 0;
	count = fw_originator_count_answers(originator, head, responses, from);
	if (count == 0)
		return 0;
	if (fw_command_is_deduplicated(head->request->header.command))
		fw_tag_bits_flip_run(&connection->bits, tag, count);
	connection->overdue_epochs = connection->retry.idle_rounds = 0;
	connection->used_at = connection->node->now;
	measure(connection, head->sent_at);
	fw_originator_take_answers(originator, head, responses, from, count);
	/* A connection that is closing waits for this. */
	if (fw_unlikely(connection->waiting.count + connection->refused > 0))
		fw_connection_wake(connection, connection->used_at);
	return count;
}

bool
fw_connections_take_run(struct fw_connections *all, struct fw_txn *responses)
{
	const struct fw_txn_header *header = &responses->header;
	struct fw_connection *connection = connection_of(all, header);
	struct fw_txn single;

	if (connection == NULL || header->status != FW_STATUS_OK)
		return false;
	if (all->endpoint->keys == NULL) {
		if (is_notice(header) || !fw_txn_is_recoverable(connection->node->pod, responses))
			return false;
	} else {
		struct fw_streams *streams =
			fw_connection_plane(connection, responses->credit.port)->handshake.streams;

		if (streams == NULL || !fw_txn_is_sealed(responses) ||
		    !fw_stream_open_run(fw_stream_for(streams, responses), responses))
			return false;
	}
	single.credit = responses->credit;
	for (uint32_t index = 0, count; index < header->run_length; index += FW_MAX(count, 1)) {
		count = take_answers(connection, responses, index);
		if (count == 0) {
			fw_run_extract(responses, index, &single);
			match(connection, &single);
		}
	}
	return true;
}
