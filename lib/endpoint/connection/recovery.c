/* SPDX-License-Identifier: Apache-2.0 */
/* Completes, repeats or fails the requests that an epoch left unanswered, on the worker. */
#include "endpoint/connection/connection.h"

/* A switch that denies a sealed request cannot say which it was. */
#define MOST_LOSSES 3

static void
complete(struct fw_tag *record, uint8_t status)
{
	fw_tag_list_move(record, NULL, false);
	fw_originator_complete(record->connection->originator, record, status);
}

static uint32_t
fail_list(struct fw_tag_list *list, uint8_t status)
{
	const uint32_t count = list->count;

	while (list->count > 0)
		complete(TAILQ_FIRST(&list->records), status);
	return count;
}

/* Puts a request that was under way back in front of the waiting. */
static void
hold(struct fw_tag *record)
{
	struct fw_connection *connection = record->connection;

	if (record->state == FW_TAG_SENT)
		fw_tag_hold(record);
	fw_tag_list_move(record,
			 record->result_tag == FW_NO_TAG ? &connection->waiting
							 : &connection->fetching,
			 true);
}

void
fw_recovery_fail_all(struct fw_connection *connection, uint8_t status)
{
	connection->in_doubt |= connection->in_flight.count > 0;
	if (status == FW_STATUS_TIMEOUT)
		connection->endpoint->counters->pathless += fw_connection_load(connection);
	fail_list(&connection->in_flight, status);
	fail_list(&connection->fetching, status);
	fail_list(&connection->waiting, status);
}

void
fw_recovery_fail_overdue(struct fw_connection *connection)
{
	for (struct fw_tag *record = TAILQ_FIRST(&connection->waiting.records), *next;
	     record != NULL; record = next) {
		next = TAILQ_NEXT(record, in_list);
		if (record->source->shares_deadline &&
		    record->source->timeout <= connection->retry.missed_timeout) {
			connection->endpoint->counters->timeouts++;
			complete(record, FW_STATUS_TIMEOUT);
		}
	}
}

/* Nobody knows any more what the last incarnation did with a request, unless it was refused. */
static void
resolve_after_restart(struct fw_tag *record)
{
	if (record->refusal == FW_STATUS_OK || record->result_tag != FW_NO_TAG) {
		record->connection->endpoint->counters->lost_with_peer++;
		complete(record, FW_STATUS_TIMEOUT);
	} else if (record->refusal != FW_STATUS_TIMEOUT) {
		complete(record, record->refusal);
	}
}

/* Takes a request that was done or denied from those under way. */
static void
resolve(struct fw_tag *record, const struct fw_tag_bits *done)
{
	struct fw_connection *connection = record->connection;
	const uint16_t tag = record - connection->originator->tags;
	const uint8_t command = record->request->header.command;

	if (record->result_tag != FW_NO_TAG || !fw_command_is_deduplicated(command) ||
	    !fw_tag_bits_differ(&connection->bits, done, tag)) {
		if (record->refusal != FW_STATUS_OK && record->refusal != FW_STATUS_TIMEOUT)
			complete(record, record->refusal);
	} else if (command == FW_ATOMIC_R) {
		record->result_tag = tag;
		connection->fetches++;
		hold(record);
	} else {
		complete(record, FW_STATUS_OK);
	}
}

/* A stream ends with its first loss, and takes along all that follows. */
static void
note_denial(struct fw_tag *first)
{
	if (++first->losses > 1)
		first->connection->max_in_flight = 1;
	if (first->losses > MOST_LOSSES)
		complete(first, FW_STATUS_PROTECTION_VIOLATION);
}

void
fw_recovery_resolve(struct fw_connection *connection, const struct fw_tag_bits *done)
{
	struct fw_tag_list *in_flight = &connection->in_flight;
	const bool has_restarted = connection->answered_incarnation != connection->peer_incarnation;
	/* Notices do not say which sealed requests were refused, unless all were. */
	const bool were_all_refused = connection->unopened >= in_flight->count;

	if (has_restarted)
		connection->endpoint->counters->lost_with_peer +=
			fail_list(&connection->fetching, FW_STATUS_TIMEOUT);
	for (struct fw_tag *record = TAILQ_FIRST(&in_flight->records), *next; record != NULL;
	     record = next) {
		next = TAILQ_NEXT(record, in_list);
		if (has_restarted && were_all_refused)
			record->refusal = FW_STATUS_TIMEOUT;
		if (has_restarted)
			resolve_after_restart(record);
		else
			resolve(record, done);
	}
	/* They may have been lost to congestion, which all of them at once would cause again. */
	if (in_flight->count > 2 * FW_SMALLEST_WINDOW)
		connection->max_in_flight = in_flight->count / 2;
	if (connection->was_denied && !TAILQ_EMPTY(&in_flight->records))
		note_denial(TAILQ_FIRST(&in_flight->records));
	while (in_flight->count > 0)
		hold(TAILQ_LAST(&in_flight->records, fw_tag_records));
	connection->bits = *done;
	connection->peer_incarnation = connection->answered_incarnation;
	connection->in_doubt = connection->was_denied = false;
	connection->retry.missed_timeout = 0;
	connection->open_epoch = connection->epoch;
	connection->unopened = 0;
	connection->state = FW_CONNECTION_OPEN;
	connection->used_at = connection->node->now;
	fw_connection_wake(connection, connection->used_at);
}
