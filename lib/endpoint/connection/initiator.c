/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Opens an epoch of a connection, on the accelerator's worker. It sends hellos until one is
 * answered, and then reads the completer's duplicate-detection table.
 */
#include "endpoint/connection/connection.h"

#include "lb/paths.h"
#include "ualink/tl/request.h"

/* Links die and come up one after another, so one look at all paths proves nothing. */
#define REFUSALS_TO_FAIL 3
#define MOST_DOUBLINGS 40

static fw_time
after_tries(const struct fw_connection *connection, uint32_t tries)
{
	const fw_time rto = fw_connection_rto(connection);
	const unsigned __int128 wait = (unsigned __int128)rto << FW_MIN(tries, MOST_DOUBLINGS);

	return connection->node->now +
	       FW_MAX(rto, (fw_time)FW_MIN(wait, connection->node->pod->lifetime / 4));
}

static bool
has_many_paths(const struct fw_connection *connection)
{
	const struct fw_node *node = connection->node;

	return fw_pod_has_many_paths(node->pod, node->index, connection->ends.completer);
}

/* Where there are several paths, silence is more often a bad path than a slow one. */
static fw_time
next_retry(const struct fw_connection *connection)
{
	return after_tries(connection, connection->retry.unanswered /
					       (has_many_paths(connection) ? FW_PROMPT_HELLOS : 2));
}

/* Only the last hello of a plane counts, so no request is ever behind one that is under way. */
static void
send_hello(struct fw_connection *connection, uint16_t port, uint64_t address)
{
	const struct fw_endpoint *endpoint = connection->endpoint;
	struct fw_outbound_plane *plane = fw_connection_plane(connection, port);
	struct fw_hello *hello = &plane->handshake.hello;
	struct fw_txn *request;

	fw_control_cancel(connection, endpoint->plane_of_port[port]);
	if (connection->originator->free_tags.count == 0)
		return;
	request = fw_connection_buffer(connection);
	plane->port = port;
	plane->next_hello = after_tries(connection, plane->tries);
	plane->tries += plane->tries < MOST_DOUBLINGS;
	*hello =
		(struct fw_hello){FW_HELLO_VERSION, 0, connection->epoch,
				  .round = connection->round, .incarnation = endpoint->incarnation};
	if (endpoint->keys != NULL) {
		fw_handshake_start(&plane->handshake, connection->node->pod, endpoint->keys,
				   connection->ends, connection->uses_older_key);
	} else {
		/* On an only path, the hello itself comes behind all older requests. */
		hello->epoch = !has_many_paths(connection);
		hello->token = connection->stamp.token;
		fw_store64(hello->random, fw_random_next(&connection->node->random));
	}
	fw_request_hello(request, hello);
	request->header.address = address;
	endpoint->counters->hellos++;
	fw_control_submit(connection, request, FW_CONTROL_HELLO, port);
}

void
fw_initiator_add_plane(struct fw_connection *connection, uint16_t port)
{
	/* The last free tags are for recovery, which cannot do without. */
	if (fw_connection_plane(connection, port)->next_hello <= connection->node->now &&
	    connection->originator->free_tags.count > 1)
		send_hello(connection, port, 0);
}

/* No path is left, or the keys differ. The requests fail once that has lasted. */
static void
note_refusal(struct fw_connection *connection, uint8_t status)
{
	const fw_time now = connection->node->now;
	const fw_time outage = status == FW_STATUS_TIMEOUT ? connection->node->pod->outage : 0;
	const bool was_trying_each_path = connection->retry.tries_each_path;

	if (connection->retry.refusals++ == 0)
		connection->retry.first_refusal = now;
	fw_connection_retry_later(connection);
	if (connection->retry.refusals >= REFUSALS_TO_FAIL &&
	    now - connection->retry.first_refusal >= outage + connection->all->min_rto) {
		fw_recovery_fail_all(connection, status);
		connection->retry.at = now + FW_PATHLESS_DELAY;
		connection->retry.tries_each_path = was_trying_each_path;
	}
}

/* A way that is only suspect fails nothing. */
static void
note_suspect_path(struct fw_connection *connection)
{
	connection->retry.refusals = 0;
	fw_connection_retry_later(connection);
}

/*
 * A switch knows only its own links for certain, so each path is asked in turn. A lap that a silent
 * path has ended goes on behind it the next time, or the paths after it would never be tried.
 */
static void
note_dead_path(struct fw_connection *connection)
{
	const struct fw_node *node = connection->node;
	const uint16_t completer = connection->ends.completer;
	const bool begins_lap = !connection->retry.tries_each_path;

	if (begins_lap && !(has_many_paths(connection) && fw_pod_is_native(node->pod, completer))) {
		note_refusal(connection, FW_STATUS_TIMEOUT);
		return;
	}
	connection->path = fw_next_path(node->pod, node->index, completer, connection->path);
	if (begins_lap) {
		connection->first_path = connection->path;
	} else if (connection->path == connection->first_path) {
		note_refusal(connection, FW_STATUS_TIMEOUT);
		return;
	}
	fw_connection_retry_now(connection);
	connection->retry.tries_each_path = true;
}

/* The policy's choice might be a link that has fallen silent, so later hellos try each in turn. */
static uint16_t
port_for_hello(const struct fw_connection *connection, const struct fw_index_list *ports)
{
	const struct fw_ends *ends = &connection->ends;

	if (connection->retry.tries_each_path)
		return ports->items[connection->path % ports->count];
	for (uint32_t step = 0; connection->retry.unanswered % 2 == 1 && step < ports->count;
	     step++) {
		const uint16_t port =
			ports->items[(connection->retry.unanswered / 2 + step) % ports->count];

		if (port != connection->hello_port && fw_connection_may_use(connection, port) &&
		    !fw_port_state_is_suspect(fw_port_read(connection->all->next_hops, port)))
			return port;
	}
	return fw_next_hop(connection->all->next_hops,
			   &(struct fw_txn_header){.src = ends->originator,
						   .dst = ends->completer,
						   .vc = ends->vc});
}

fw_time
fw_initiator_poll(struct fw_connection *connection)
{
	const struct fw_next_hops *hops = connection->all->next_hops;
	const struct fw_index_list *ports = fw_routes_to(hops->routes, connection->ends.completer);
	struct fw_retry *retry = &connection->retry;
	uint16_t port;

	if (retry->at > connection->node->now)
		return retry->at;
	if (ports->count == 0) {
		fw_recovery_fail_all(connection, FW_STATUS_TIMEOUT);
		return retry->at = connection->node->now + FW_PATHLESS_DELAY;
	}
	if (connection->state == FW_CONNECTION_RECOVERING) {
		fw_connection_reset(connection);
		return retry->at;
	}
	/* The last hello had no answer, so its path is not known to be dead. */
	if (retry->unanswered > 0) {
		retry->refusals = 0;
		retry->tries_each_path = false;
	}
	if (connection->hellos++ == 0) {
		connection->round++;
		if (connection->endpoint->keys != NULL)
			connection->epoch = FW_MAX(connection->epoch % (FW_EPOCHS - 1) + 1,
						   connection->lowest_epoch);
	}
	connection->generation = connection->all->generation;
	port = connection->hello_port = port_for_hello(connection, ports);
	retry->at = next_retry(connection);
	connection->all->has_backed_off |= ++retry->unanswered > FW_PROMPT_HELLOS;
	if (fw_connection_may_use(connection, port))
		send_hello(connection, port,
			   retry->tries_each_path
				   ? fw_path_address(connection->path / ports->count, false)
				   : 0);
	else if (port == FW_NO_PORT ? fw_next_hops_are_dead(hops, connection->ends.completer)
				    : fw_port_is_dead(hops, port))
		note_dead_path(connection);
	else
		note_suspect_path(connection);
	return retry->at;
}

static void
read_table(struct fw_connection *connection, const struct fw_outbound_plane *plane)
{
	struct fw_txn *request;

	connection->state = FW_CONNECTION_RECOVERING;
	if (!fw_connection_may_use(connection, plane->port) ||
	    connection->originator->free_tags.count == 0) {
		fw_connection_retry_later(connection);
		return;
	}
	connection->retry.at = next_retry(connection);
	fw_connection_wake(connection, connection->retry.at);
	request = fw_connection_buffer(connection);
	fw_request_read(request, FW_DEDUP_BITS, sizeof(struct fw_tag_bits));
	fw_control_submit(connection, request, FW_CONTROL_TABLE_READ, plane->port);
}

static void
take_refusal(struct fw_connection *connection, const struct fw_txn_header *response)
{
	const unsigned int notice = fw_get_bits(response->token, FW_TOKEN_NOTICE);

	if (response->status != FW_STATUS_TIMEOUT) {
		fw_recovery_fail_all(connection, response->status);
		connection->retry.unanswered = 0;
		connection->retry.at = 0;
	} else if (notice == FW_NOTICE_NO_PATH) {
		note_dead_path(connection);
	} else if (notice == FW_NOTICE_STALE) {
		fw_connection_reset(connection);
	} else {
		note_suspect_path(connection);
	}
}

/* The peer may not have been given the newest key yet, so the next hello tries the other. */
static void
take_mismatch(struct fw_connection *connection)
{
	connection->endpoint->counters->key_mismatches++;
	connection->uses_older_key = !connection->uses_older_key;
	if (connection->retry.refusals + 1 >= REFUSALS_TO_FAIL && !connection->reported_mismatch) {
		fw_endpoint_report_mismatch(connection->endpoint, connection->ends.completer);
		connection->reported_mismatch = true;
	}
	note_refusal(connection, FW_STATUS_PROTECTION_VIOLATION);
}

static void
begin_epoch(struct fw_connection *connection, const struct fw_outbound_plane *plane,
	    const struct fw_hello *answer)
{
	connection->answered_incarnation = answer->incarnation;
	fw_connections_note_incarnation(connection->all, connection->ends.completer,
					answer->incarnation);
	if (connection->endpoint->keys == NULL) {
		connection->stamp =
			(struct fw_stamp){answer->token, plane->handshake.hello.epoch,
					  .on_one_path = plane->handshake.hello.epoch != 0};
		fw_flush_reset(connection);
	}
	if (answer->flags & FW_HELLO_BLANK_TABLE)
		fw_recovery_resolve(connection, &(struct fw_tag_bits){0});
	else if (answer->incarnation == connection->peer_incarnation &&
		 connection->in_flight.count == 0 && !connection->in_doubt)
		fw_recovery_resolve(connection, &connection->bits);
	else
		read_table(connection, plane);
}

static void
take_answer(struct fw_connection *connection, struct fw_outbound_plane *plane,
	    const struct fw_hello *answer)
{
	const struct fw_vpod_keys *keys = connection->endpoint->keys;
	const bool is_connecting = connection->state == FW_CONNECTION_CONNECTING;
	bool is_refused = answer->flags & FW_HELLO_KEY_MISMATCH;

	if (keys != NULL && !is_refused) {
		plane->handshake.streams =
			fw_handshake_finish(&plane->handshake, keys, connection->ends, answer);
		is_refused = plane->handshake.streams == NULL;
	}
	if (is_refused) {
		if (is_connecting)
			take_mismatch(connection);
		return;
	}
	if (keys == NULL &&
	    memcmp(answer->random, plane->handshake.hello.random, sizeof(answer->random)) != 0)
		return;
	connection->retry.refusals = 0;
	connection->reported_mismatch = false;
	connection->lowest_epoch = answer->lowest_epoch;
	if ((answer->flags & FW_HELLO_EPOCH_TAKEN) ||
	    (!is_connecting && answer->incarnation != connection->answered_incarnation))
		fw_connection_reset(connection);
	else if (is_connecting)
		begin_epoch(connection, plane, answer);
}

static void
take_table(struct fw_connection *connection, const struct fw_txn *response)
{
	struct fw_tag_bits done;

	if (response->header.status != FW_STATUS_OK || response->header.beats != FW_MAX_BEATS) {
		fw_connection_reset(connection);
		return;
	}
	memcpy(&done, response->payload, sizeof(done));
	connection->endpoint->counters->recoveries += connection->in_flight.count > 0;
	fw_recovery_resolve(connection, &done);
}

void
fw_initiator_take(struct fw_tag *record, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	const enum fw_control_request purpose = record->completion.cookie;
	struct fw_connection *connection = record->connection;
	struct fw_outbound_plane *plane = fw_connection_plane(connection, record->port);
	struct fw_hello answer;
	const bool is_answer = header->status == FW_STATUS_OK && header->beats == 1 &&
			       fw_hello_read(response->payload, &answer);

	/* It has stood in the same queues as the requests that keep being late. */
	if (connection->overdue_epochs > 1 && header->status == FW_STATUS_OK)
		connection->round_trip =
			FW_MAX(connection->round_trip, connection->node->now - record->sent_at);
	fw_originator_complete(connection->originator, record, header->status);
	if (purpose == FW_CONTROL_TABLE_READ)
		take_table(connection, response);
	else if (is_answer && purpose == FW_CONTROL_PROBE)
		fw_flush_take(connection, &answer);
	else if (is_answer)
		take_answer(connection, plane, &answer);
	else if (purpose == FW_CONTROL_PROBE || connection->state != FW_CONNECTION_CONNECTING)
		return;
	else if (header->status == FW_STATUS_OK)
		take_mismatch(connection);
	else
		take_refusal(connection, header);
}
