/* SPDX-License-Identifier: Apache-2.0 */
/* A round of a connection: hellos until one is answered, and then the read of the dedup table. */
#include "endpoint/connection/connection.h"

#include "lb/paths.h"
#include "security/node_keys.h"
#include "ualink/tl/request.h"

/* Links die and come up one after another, so one look at all paths proves nothing. */
#define REFUSALS_TO_FAIL 3
#define RETRY_SHARE 16 /* of the RTO */
#define MOST_DOUBLINGS 40

/* Soon at first, and more slowly the longer the trouble has lasted. */
static void
retry_later(struct fw_connections *all, struct fw_connection *connection)
{
	const fw_time now = fw_connections_now(all), rto = all->min_rto;

	connection->silences = 0;
	connection->tries_each_path = false;
	connection->retry_at =
		now + FW_MAX(rto / RETRY_SHARE, FW_MIN((now - connection->began_at) / 4, rto / 2));
	fw_connection_wake(all, connection, connection->retry_at);
}

void
fw_connection_reset(struct fw_connections *all, struct fw_connection *connection)
{
	connection->state = FW_CONNECTION_CONNECTING;
	connection->uses_older_key &= connection->generation == all->generation;
	connection->hellos = connection->silences = connection->refused = 0;
	connection->tries_each_path = false;
	connection->retry_at = 0;
	for (uint32_t index = 0; index < all->endpoint->plane_count; index++) {
		struct fw_outbound_plane *plane = &connection->planes[index];

		fw_streams_drop(&plane->streams);
		plane->tries = 0;
		plane->next_hello = 0;
	}
	fw_control_cancel(all, connection, FW_NONE);
	if (connection->idle_rounds++ == 0)
		connection->began_at = fw_connections_now(all);
	if (connection->idle_rounds > 2)
		retry_later(all, connection);
	else
		fw_connection_wake(all, connection, fw_connections_now(all));
}

void
fw_connection_retry_now(struct fw_connections *all, struct fw_connection *connection)
{
	connection->retry_at = connection->silences = 0;
	connection->tries_each_path = false;
	fw_connection_wake(all, connection, fw_connections_now(all));
}

static fw_time
after_tries(const struct fw_connections *all, const struct fw_connection *connection,
	    uint32_t tries)
{
	const fw_time rto = fw_connection_rto(all, connection);
	const unsigned __int128 wait = (unsigned __int128)rto << FW_MIN(tries, MOST_DOUBLINGS);

	return fw_connections_now(all) +
	       FW_MAX(rto, (fw_time)FW_MIN(wait, all->endpoint->node->pod->lifetime / 4));
}

static bool
has_many_paths(const struct fw_connections *all, const struct fw_connection *connection)
{
	const struct fw_node *node = all->endpoint->node;

	return fw_pod_has_many_paths(node->pod, node->index, connection->ends.completer);
}

/* Where there are several paths, silence is more often a bad path than a slow one. */
static fw_time
after_silences(const struct fw_connections *all, const struct fw_connection *connection)
{
	return after_tries(all, connection,
			   connection->silences /
				   (has_many_paths(all, connection) ? FW_PROMPT_HELLOS : 2));
}

static void
sign_hello(struct fw_connections *all, struct fw_connection *connection,
	   struct fw_outbound_plane *plane)
{
	const struct fw_endpoint *endpoint = all->endpoint;
	const struct fw_vpod *vpod =
		fw_pod_secure_vpod(endpoint->node->pod, connection->ends.originator);

	plane->key_number =
		connection->uses_older_key ? endpoint->keys->oldest : endpoint->keys->newest;
	plane->hello.flags = FW_HELLO_KEYED;
	plane->hello.epoch = connection->epoch;
	plane->hello.rekey_after = vpod != NULL ? vpod->rekey_after : 0;
	fw_node_keys_random(endpoint->node->keys, plane->hello.random, FW_RANDOM_SIZE);
	fw_hello_sign(fw_vpod_key(endpoint->keys, plane->key_number), connection->ends,
		      &plane->hello, NULL);
}

/* Only the last hello of a plane counts, so no request is ever behind one that is under way. */
static void
send_hello(struct fw_connections *all, struct fw_connection *connection, uint16_t port,
	   uint64_t address)
{
	const struct fw_endpoint *endpoint = all->endpoint;
	struct fw_outbound_plane *plane = &connection->planes[endpoint->plane_of_port[port]];
	struct fw_txn *request;

	fw_control_cancel(all, connection, endpoint->plane_of_port[port]);
	request = fw_control_begin(all, connection);
	if (request == NULL)
		return;
	plane->port = port;
	plane->next_hello = after_tries(all, connection, plane->tries);
	plane->tries += plane->tries < MOST_DOUBLINGS;
	plane->hello = (struct fw_hello){FW_HELLO_VERSION, .round = connection->round,
					 .incarnation = endpoint->incarnation};
	if (endpoint->keys != NULL) {
		sign_hello(all, connection, plane);
	} else {
		/* On an only path, the hello itself comes behind all older requests. */
		plane->hello.epoch = !has_many_paths(all, connection);
		plane->hello.token = connection->stamp.token;
		fw_store64(plane->hello.random, fw_random_next(&endpoint->node->random));
	}
	fw_request_hello(request, &plane->hello);
	request->header.address = address;
	endpoint->counters->hellos++;
	fw_control_submit(all, connection, request, FW_CONTROL_HELLO, fw_request_digest(request),
			  NULL, port);
}

void
fw_initiator_add_plane(struct fw_connections *all, struct fw_connection *connection, uint16_t port)
{
	/* The last free tags are for recovery, which cannot do without. */
	if (connection->planes[all->endpoint->plane_of_port[port]].next_hello <=
		    fw_connections_now(all) &&
	    all->originator->free_tags.count > 1)
		send_hello(all, connection, port, 0);
}

/* No path is left, or the keys differ. The requests fail once that has lasted. */
static void
note_refusal(struct fw_connections *all, struct fw_connection *connection, uint8_t status)
{
	const fw_time now = fw_connections_now(all);
	const fw_time outage = status == FW_STATUS_TIMEOUT ? all->endpoint->node->pod->outage : 0;
	const bool was_trying_each_path = connection->tries_each_path;

	if (connection->refusals++ == 0)
		connection->first_refusal = now;
	retry_later(all, connection);
	if (connection->refusals >= REFUSALS_TO_FAIL &&
	    now - connection->first_refusal >= outage + all->min_rto) {
		fw_recovery_fail_all(all, connection, status);
		connection->retry_at = now + FW_PATHLESS_DELAY;
		connection->tries_each_path = was_trying_each_path;
	}
}

/* A way that is only suspect fails nothing. */
static void
note_suspect_path(struct fw_connections *all, struct fw_connection *connection)
{
	connection->refusals = 0;
	retry_later(all, connection);
}

/*
 * A switch knows only its own links for certain, so each path is asked in turn. A lap that a silent
 * path has ended goes on behind it the next time, or the paths after it would never be tried.
 */
static void
note_dead_path(struct fw_connections *all, struct fw_connection *connection)
{
	const struct fw_node *node = all->endpoint->node;
	const uint16_t completer = connection->ends.completer;
	bool has_more;

	if (connection->tries_each_path) {
		connection->path =
			fw_next_path(node->pod, node->index, completer, connection->path);
		has_more = connection->path != connection->first_path;
	} else {
		has_more = connection->tries_each_path =
			has_many_paths(all, connection) && fw_pod_is_native(node->pod, completer);
		if (has_more)
			connection->path = connection->first_path =
				fw_next_path(node->pod, node->index, completer, connection->path);
	}
	if (!has_more) {
		note_refusal(all, connection, FW_STATUS_TIMEOUT);
		return;
	}
	connection->silences = 0;
	connection->retry_at = 0;
	fw_connection_wake(all, connection, fw_connections_now(all));
}

/* The policy's choice might be a link that has fallen silent, so later hellos try each in turn. */
static uint16_t
port_for_hello(const struct fw_connections *all, const struct fw_connection *connection,
	       const struct fw_index_list *ports)
{
	const struct fw_ends *ends = &connection->ends;

	if (connection->tries_each_path)
		return ports->items[connection->path % ports->count];
	for (uint32_t step = 0; connection->silences % 2 == 1 && step < ports->count; step++) {
		const uint16_t port =
			ports->items[(connection->silences / 2 + step) % ports->count];

		if (port != connection->hello_port &&
		    fw_connection_may_use(all, connection, port) &&
		    !fw_port_state_is_suspect(fw_port_read(all->next_hops, port)))
			return port;
	}
	return fw_next_hop(all->next_hops, &(struct fw_txn_header){.src = ends->originator,
								   .dst = ends->completer,
								   .vc = ends->vc});
}

static void
begin_round(const struct fw_connections *all, struct fw_connection *connection)
{
	connection->round++;
	if (all->endpoint->keys != NULL)
		connection->epoch =
			FW_MAX(connection->epoch % (FW_EPOCHS - 1) + 1, connection->lowest_epoch);
}

fw_time
fw_initiator_poll(struct fw_connections *all, struct fw_connection *connection)
{
	const struct fw_index_list *ports =
		fw_routes_to(all->next_hops->routes, connection->ends.completer);
	uint16_t port;

	if (connection->retry_at > fw_connections_now(all))
		return connection->retry_at;
	if (ports->count == 0) {
		fw_recovery_fail_all(all, connection, FW_STATUS_TIMEOUT);
		return connection->retry_at = fw_connections_now(all) + FW_PATHLESS_DELAY;
	}
	if (connection->state == FW_CONNECTION_RECOVERING) {
		fw_connection_reset(all, connection);
		return connection->retry_at;
	}
	/* The last hello had no answer, so its path is not known to be dead. */
	if (connection->silences > 0) {
		connection->refusals = 0;
		connection->tries_each_path = false;
	}
	if (connection->hellos++ == 0)
		begin_round(all, connection);
	connection->generation = all->generation;
	port = connection->hello_port = port_for_hello(all, connection, ports);
	connection->retry_at = after_silences(all, connection);
	all->has_backed_off |= ++connection->silences > FW_PROMPT_HELLOS;
	if (fw_connection_may_use(all, connection, port))
		send_hello(all, connection, port,
			   connection->tries_each_path
				   ? fw_path_address(connection->path / ports->count, false)
				   : 0);
	else if (port == FW_NO_PORT
			 ? fw_next_hops_are_dead(all->next_hops, connection->ends.completer)
			 : fw_port_is_dead(all->next_hops, port))
		note_dead_path(all, connection);
	else
		note_suspect_path(all, connection);
	return connection->retry_at;
}

static void
read_table(struct fw_connections *all, struct fw_connection *connection,
	   const struct fw_outbound_plane *plane)
{
	struct fw_txn *request = fw_connection_may_use(all, connection, plane->port)
					 ? fw_control_begin(all, connection)
					 : NULL;

	connection->state = FW_CONNECTION_RECOVERING;
	if (request == NULL) {
		retry_later(all, connection);
		return;
	}
	connection->retry_at = after_silences(all, connection);
	fw_connection_wake(all, connection, connection->retry_at);
	fw_request_read(request, FW_LEDGER_BITS, sizeof(struct fw_tag_bits));
	fw_control_submit(all, connection, request, FW_CONTROL_TABLE_READ,
			  fw_connection_stamp(all, connection, request, false), plane->streams,
			  plane->port);
}

static void
take_refusal(struct fw_connections *all, struct fw_connection *connection,
	     const struct fw_txn_header *response)
{
	const unsigned int notice = fw_get_bits(response->token, FW_TOKEN_NOTICE);

	if (response->status != FW_STATUS_TIMEOUT) {
		fw_recovery_fail_all(all, connection, response->status);
		connection->silences = 0;
		connection->retry_at = 0;
	} else if (notice == FW_NOTICE_NO_PATH) {
		note_dead_path(all, connection);
	} else if (notice == FW_NOTICE_STALE) {
		fw_connection_reset(all, connection);
	} else {
		note_suspect_path(all, connection);
	}
}

/* The peer may not have been given the newest key yet, so the next hello tries the other. */
static void
take_mismatch(struct fw_connections *all, struct fw_connection *connection)
{
	all->endpoint->counters->key_mismatches++;
	connection->uses_older_key = !connection->uses_older_key;
	if (connection->refusals + 1 >= REFUSALS_TO_FAIL && !connection->reported_mismatch) {
		fw_endpoint_report_mismatch(all->endpoint, connection->ends.completer);
		connection->reported_mismatch = true;
	}
	note_refusal(all, connection, FW_STATUS_PROTECTION_VIOLATION);
}

/* Gives the plane its streams, if the answer proves the key. */
static bool
accept_keys(struct fw_connections *all, struct fw_connection *connection,
	    struct fw_outbound_plane *plane, const struct fw_hello *answer)
{
	const struct fw_vpod_keys *keys = all->endpoint->keys;
	const struct fw_key *key = fw_vpod_key(keys, plane->key_number);

	if (plane->key_number < keys->oldest ||
	    !fw_hello_is_signed(key, connection->ends, &plane->hello, answer))
		return false;
	plane->streams =
		fw_streams_create(key, plane->key_number, connection->ends, &plane->hello, answer);
	return true;
}

static void
begin_epoch(struct fw_connections *all, struct fw_connection *connection,
	    const struct fw_outbound_plane *plane, const struct fw_hello *answer)
{
	connection->answered_incarnation = answer->incarnation;
	fw_connections_note_incarnation(all, connection->ends.completer, answer->incarnation);
	if (all->endpoint->keys == NULL) {
		connection->stamp = (struct fw_stamp){answer->token, plane->hello.epoch,
						      .on_one_path = plane->hello.epoch != 0};
		fw_flush_reset(all, connection);
	}
	if (answer->flags & FW_HELLO_BLANK_LEDGER)
		fw_recovery_resolve(all, connection, &(struct fw_tag_bits){0});
	else if (answer->incarnation == connection->peer_incarnation &&
		 connection->in_flight.count == 0 && !connection->in_doubt)
		fw_recovery_resolve(all, connection, &connection->bits);
	else
		read_table(all, connection, plane);
}

static void
take_answer(struct fw_connections *all, struct fw_connection *connection,
	    struct fw_outbound_plane *plane, const struct fw_hello *answer)
{
	const bool is_connecting = connection->state == FW_CONNECTION_CONNECTING;

	if ((answer->flags & FW_HELLO_KEY_MISMATCH) ||
	    (all->endpoint->keys != NULL && !accept_keys(all, connection, plane, answer))) {
		if (is_connecting)
			take_mismatch(all, connection);
		return;
	}
	if (all->endpoint->keys == NULL &&
	    memcmp(answer->random, plane->hello.random, sizeof(answer->random)) != 0)
		return;
	connection->refusals = 0;
	connection->reported_mismatch = false;
	connection->lowest_epoch = answer->lowest_epoch;
	if ((answer->flags & FW_HELLO_EPOCH_TAKEN) ||
	    (!is_connecting && answer->incarnation != connection->answered_incarnation))
		fw_connection_reset(all, connection);
	else if (is_connecting)
		begin_epoch(all, connection, plane, answer);
}

static void
take_table(struct fw_connections *all, struct fw_connection *connection,
	   const struct fw_txn *response)
{
	struct fw_tag_bits done;

	if (response->header.status != FW_STATUS_OK || response->header.beats != FW_MAX_BEATS) {
		fw_connection_reset(all, connection);
		return;
	}
	memcpy(&done, response->payload, sizeof(done));
	all->endpoint->counters->recoveries += connection->in_flight.count > 0;
	fw_recovery_resolve(all, connection, &done);
}

void
fw_initiator_take(struct fw_connections *all, struct fw_tag *record, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	const enum fw_control_request purpose = record->completion.cookie;
	struct fw_connection *connection = record->connection;
	struct fw_outbound_plane *plane =
		&connection->planes[all->endpoint->plane_of_port[record->port]];
	struct fw_hello answer;
	const bool is_answer = header->status == FW_STATUS_OK && header->beats == 1 &&
			       fw_hello_read(response->payload, &answer);

	/* It has stood in the same queues as the requests that keep being late. */
	if (connection->overdue_epochs > 1 && header->status == FW_STATUS_OK)
		connection->round_trip =
			FW_MAX(connection->round_trip, fw_connections_now(all) - record->sent_at);
	fw_originator_complete(all->originator, record, header->status);
	if (purpose == FW_CONTROL_TABLE_READ)
		take_table(all, connection, response);
	else if (purpose == FW_CONTROL_PROBE)
		fw_flush_take(all, connection, is_answer ? &answer : NULL);
	else if (is_answer)
		take_answer(all, connection, plane, &answer);
	else if (connection->state != FW_CONNECTION_CONNECTING)
		return;
	else if (header->status == FW_STATUS_OK)
		take_mismatch(all, connection);
	else
		take_refusal(all, connection, header);
}
