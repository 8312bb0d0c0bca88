/* SPDX-License-Identifier: Apache-2.0 */
/* A round of a connection: hellos until one is answered, and then the read of the ledger. */
#include "endpoint/connection.h"

#include "security/node_keys.h"
#include "ualink/request.h"

/* Switches need a moment to hear of a dead link, and may refuse a hello though a way is left. */
#define REFUSALS_TO_BELIEVE 3
#define REFUSAL_RETRY_SHARE 16 /* of the patience */
#define MOST_DOUBLINGS 10

/* A cookie. */
#define COOKIE_INDEX 11, 0
#define COOKIE_IS_HELLO 12, 12
#define COOKIE_PLANE 31, 16
#define COOKIE_SERIAL 63, 32 /* of a hello on its plane, or the round of a read */

/* Short fields have room for the first three. One that a request may yet carry is left out. */
static uint8_t
choose_epoch(const struct fw_connections *all, const struct fw_connection *connection)
{
	bool taken[FW_EPOCHS] = {true};

	taken[connection->epoch] = true;
	for (uint32_t tag = 0; connection->round > 0 && tag < FW_TAGS; tag++) {
		const struct fw_tag *record = &all->originator->tags[tag];

		if (record->connection == connection && record->state != FW_TAG_HELD)
			taken[record->epoch] = true;
	}
	for (unsigned int epoch = connection->lowest_epoch; epoch < FW_EPOCHS; epoch++) {
		if (!taken[epoch])
			return epoch;
	}
	return 0;
}

void
fw_greeting_begin(struct fw_connections *all, struct fw_connection *connection)
{
	connection->state = FW_CONNECTION_GREETING;
	connection->uses_older_key &= connection->generation == all->generation;
	connection->hellos = connection->silences = 0;
	connection->retry_at = 0;
	for (uint32_t index = 0; index < all->party->plane_count; index++) {
		struct fw_outbound_plane *plane = &connection->planes[index];

		fw_streams_drop(&plane->streams);
		plane->tries = 0;
		plane->next_hello = 0;
		plane->hello.epoch = 0;
	}
	fw_connection_wake(all, connection, fw_connections_now(all));
}

/* NULL if there is no tag for it. */
static struct fw_txn *
begin_request(const struct fw_connections *all, const struct fw_connection *connection)
{
	const struct fw_ends *ends = &connection->ends;
	struct fw_txn *request;

	if (all->originator->free_tags.count == 0)
		return NULL;
	request = fw_txn_get(&all->party->node->pool);
	request->header = (struct fw_txn_header){.src = ends->originator,
						 .dst = ends->completer,
						 .vc = ends->vc,
						 .traffic_class = ends->vc};
	fw_store64(request->auth_tag, 0);
	return request;
}

static void
submit(struct fw_connections *all, struct fw_connection *connection, struct fw_txn *request,
       uint64_t cookie, struct fw_streams *streams, uint16_t port)
{
	fw_originator_track(all->originator, &all->source, request,
			    cookie | fw_connection_index(request->header.dst, request->header.vc));
	fw_originator_start_clock(all->originator, request->header.tag);
	all->originator->tags[request->header.tag].connection = connection;
	fw_connection_transmit(all, request, request, streams, port);
}

static fw_time
after_tries(const struct fw_connections *all, const struct fw_connection *connection,
	    uint32_t tries)
{
	const fw_time patience = fw_connection_patience(all, connection),
		      wait = patience << FW_MIN(tries, MOST_DOUBLINGS);

	return fw_connections_now(all) +
	       FW_MAX(patience, FW_MIN(wait, all->party->node->pod->lifetime / 4));
}

static void
send_hello(struct fw_connections *all, struct fw_connection *connection, uint16_t port)
{
	const struct fw_party *party = all->party;
	const uint16_t index = party->plane_of_port[port];
	struct fw_outbound_plane *plane = &connection->planes[index];
	struct fw_txn *request = begin_request(all, connection);

	if (request == NULL)
		return;
	plane->port = port;
	plane->serial++;
	plane->next_hello = after_tries(all, connection, plane->tries);
	plane->tries += plane->tries < MOST_DOUBLINGS;
	plane->hello =
		(struct fw_hello){FW_HELLO_VERSION, 0, connection->epoch,
				  .round = connection->round, .incarnation = party->incarnation};
	if (party->keys != NULL) {
		const struct fw_vpod *vpod =
			fw_pod_secure_vpod(party->node->pod, connection->ends.originator);

		plane->key_number =
			connection->uses_older_key ? party->keys->oldest : party->keys->newest;
		plane->hello.flags = FW_HELLO_KEYED;
		plane->hello.rekey_after = vpod != NULL ? vpod->rekey_after : 0;
		fw_node_keys_random(party->node->keys, plane->hello.random, FW_RANDOM_SIZE);
		fw_hello_sign(fw_vpod_key(party->keys, plane->key_number), connection->ends,
			      &plane->hello, NULL);
	}
	fw_request_hello(request, &plane->hello);
	party->counters->hellos++;
	submit(all, connection, request,
	       fw_put_bits(1, COOKIE_IS_HELLO) | fw_put_bits(index, COOKIE_PLANE) |
		       fw_put_bits(plane->serial, COOKIE_SERIAL),
	       NULL, port);
}

void
fw_greeting_extend(struct fw_connections *all, struct fw_connection *connection, uint16_t port)
{
	/* The last free tags are for recovery, which cannot do without. */
	if (connection->planes[all->party->plane_of_port[port]].next_hello <=
		    fw_connections_now(all) &&
	    all->originator->free_tags.count > 1)
		send_hello(all, connection, port);
}

/* A hello has come back with an error, or has no port. */
static void
suffer_refusal(struct fw_connections *all, struct fw_connection *connection, uint8_t status)
{
	const fw_time now = fw_connections_now(all), patience = all->least_patience;
	const fw_time outage = status == FW_STATUS_TIMEOUT ? all->party->node->pod->outage : 0;

	if (connection->refusals == 0 ||
	    now - connection->last_refusal > 2 * fw_connection_patience(all, connection)) {
		connection->refusals = 0;
		connection->first_refusal = now;
	}
	connection->last_refusal = now;
	connection->refusals++;
	connection->silences = 0;
	connection->retry_at =
		now + FW_MAX(patience / REFUSAL_RETRY_SHARE,
			     FW_MIN((now - connection->first_refusal) / 4, patience / 2));
	if (connection->refusals >= REFUSALS_TO_BELIEVE &&
	    now - connection->first_refusal >= outage + patience) {
		fw_recovery_give_up(all, connection, status);
		connection->retry_at = now + FW_PATHLESS_DELAY;
	}
	fw_connection_wake(all, connection, connection->retry_at);
}

/* The policy's choice might be a link that has fallen silent, so later hellos try each in turn. */
static uint16_t
port_for_hello(const struct fw_connections *all, const struct fw_connection *connection)
{
	const struct fw_ends *ends = &connection->ends;
	const struct fw_index_list *ports = fw_routes_to(all->next_hops->routes, ends->completer);

	for (uint32_t step = 0; connection->hellos % 2 == 1 && step < ports->count; step++) {
		const uint16_t port = ports->items[(connection->hellos / 2 + step) % ports->count];

		if (fw_port_is_usable(all->next_hops, port, FW_REQUEST))
			return port;
	}
	return fw_next_hop(all->next_hops, &(struct fw_txn_header){.src = ends->originator,
								   .dst = ends->completer,
								   .vc = ends->vc});
}

fw_time
fw_greeting_advance(struct fw_connections *all, struct fw_connection *connection)
{
	uint16_t port;

	if (connection->retry_at > fw_connections_now(all))
		return connection->retry_at;
	if (connection->state == FW_CONNECTION_READING)
		fw_greeting_begin(all, connection);
	connection->retry_at = after_tries(all, connection, connection->silences++ / 2);
	if (connection->hellos == 0) {
		const uint8_t epoch = choose_epoch(all, connection);

		if (epoch == 0)
			return connection->retry_at;
		connection->epoch = epoch;
		connection->round++;
	}
	connection->generation = all->generation;
	port = port_for_hello(all, connection);
	connection->hellos++;
	if (fw_routes_to(all->next_hops->routes, connection->ends.completer)->count == 0)
		fw_recovery_give_up(all, connection, FW_STATUS_TIMEOUT);
	else if (port == FW_NO_PORT)
		suffer_refusal(all, connection, FW_STATUS_TIMEOUT);
	else
		send_hello(all, connection, port);
	return connection->retry_at;
}

static void
read_ledger(struct fw_connections *all, struct fw_connection *connection,
	    const struct fw_outbound_plane *plane)
{
	struct fw_txn *request = fw_port_is_usable(all->next_hops, plane->port, FW_REQUEST)
					 ? begin_request(all, connection)
					 : NULL;

	connection->state = FW_CONNECTION_READING;
	connection->retry_at = after_tries(all, connection, 0);
	fw_connection_wake(all, connection, connection->retry_at);
	if (request == NULL)
		return;
	fw_request_read(request, FW_LEDGER_BITS, sizeof(struct fw_tag_bits));
	request->header.meta = connection->epoch;
	submit(all, connection, request, fw_put_bits(connection->round, COOKIE_SERIAL),
	       plane->streams, plane->port);
}

static void
take_error(struct fw_connections *all, struct fw_connection *connection, uint8_t status)
{
	if (status == FW_STATUS_TIMEOUT) {
		suffer_refusal(all, connection, status);
	} else if (status == FW_STATUS_TARGET_ABORT && all->party->keys == NULL &&
		   connection->flying.count == 0 && connection->fetches == 0) {
		connection->state = FW_CONNECTION_PLAIN;
		fw_connection_wake(all, connection, fw_connections_now(all));
	} else {
		fw_recovery_give_up(all, connection, status);
		connection->retry_at = 0;
	}
}

/* The peer may not have been given the newest key yet, so the next hello tries the other. */
static void
take_mismatch(struct fw_connections *all, struct fw_connection *connection)
{
	all->party->counters->key_mismatches++;
	connection->uses_older_key = !connection->uses_older_key;
	if (connection->refusals + 1 >= REFUSALS_TO_BELIEVE && !connection->told_of_mismatch) {
		fw_party_report_mismatch(all->party, connection->ends.completer);
		connection->told_of_mismatch = true;
	}
	suffer_refusal(all, connection, FW_STATUS_PROTECTION_VIOLATION);
}

/* Gives the plane its streams, if the answer proves the key. */
static bool
accept_keys(struct fw_connections *all, struct fw_connection *connection,
	    struct fw_outbound_plane *plane, const struct fw_hello *answer)
{
	const struct fw_vpod_keys *keys = all->party->keys;
	const struct fw_key *key = fw_vpod_key(keys, plane->key_number);

	if (plane->key_number < keys->oldest ||
	    !fw_hello_is_signed(key, connection->ends, &plane->hello, answer))
		return false;
	plane->streams =
		fw_streams_create(key, plane->key_number, connection->ends, &plane->hello, answer);
	return true;
}

static void
take_answer(struct fw_connections *all, struct fw_connection *connection,
	    struct fw_outbound_plane *plane, const struct fw_completion *completion)
{
	const bool is_greeting = connection->state == FW_CONNECTION_GREETING;
	struct fw_hello answer;

	if (completion->status != FW_STATUS_OK) {
		if (is_greeting)
			take_error(all, connection, completion->status);
		return;
	}
	if (completion->beats != 1 || !fw_hello_read(completion->data, &answer) ||
	    (answer.flags & FW_HELLO_KEY_MISMATCH) ||
	    (all->party->keys != NULL && !accept_keys(all, connection, plane, &answer))) {
		if (is_greeting)
			take_mismatch(all, connection);
		return;
	}
	connection->refusals = 0;
	connection->told_of_mismatch = false;
	connection->lowest_epoch = answer.lowest_epoch;
	if ((answer.flags & FW_HELLO_EPOCH_TAKEN) ||
	    (!is_greeting && answer.incarnation != connection->answered_incarnation)) {
		fw_greeting_begin(all, connection);
		return;
	}
	if (!is_greeting)
		return;
	connection->answered_incarnation = answer.incarnation;
	if (answer.flags & FW_HELLO_BLANK_LEDGER)
		fw_recovery_judge(all, connection, &(struct fw_tag_bits){0});
	else if (answer.incarnation == connection->peer_incarnation &&
		 connection->flying.count == 0 && !connection->in_doubt)
		fw_recovery_judge(all, connection, &connection->bits);
	else
		read_ledger(all, connection, plane);
}

void
fw_greeting_complete(struct fw_source *source, const struct fw_completion *completion)
{
	struct fw_connections *all = FW_CONTAINER(source, struct fw_connections, source);
	struct fw_connection *connection =
		all->by_index[fw_get_bits(completion->cookie, COOKIE_INDEX)];
	struct fw_outbound_plane *plane =
		&connection->planes[fw_get_bits(completion->cookie, COOKIE_PLANE)];
	const uint32_t serial = fw_get_bits(completion->cookie, COOKIE_SERIAL);
	struct fw_tag_bits done;

	if (fw_get_bits(completion->cookie, COOKIE_IS_HELLO)) {
		if (serial == plane->serial && plane->hello.epoch != 0)
			take_answer(all, connection, plane, completion);
	} else if (connection->state == FW_CONNECTION_READING && serial == connection->round) {
		if (completion->status != FW_STATUS_OK || completion->beats != FW_MAX_BEATS) {
			fw_greeting_begin(all, connection);
			connection->retry_at =
				fw_connections_now(all) + all->least_patience / REFUSAL_RETRY_SHARE;
			return;
		}
		memcpy(&done, completion->data, sizeof(done));
		all->party->counters->recoveries += connection->flying.count > 0;
		fw_recovery_judge(all, connection, &done);
	}
}

bool
fw_greeting_awaits(const struct fw_connections *all, const struct fw_tag *record)
{
	return record->connection != NULL && record->source == &all->source &&
	       fw_get_bits(record->completion.cookie, COOKIE_IS_HELLO);
}
