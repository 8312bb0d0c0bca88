/* SPDX-License-Identifier: Apache-2.0 */
/* Sends the requests of connections and notices when they are overdue, on the worker. */
#include "endpoint/connection/connection.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "ualink/tl/request.h"

/* Real links time out only after seconds. A loss must be noticed much sooner. */
#define LONGEST_FIRST_RTO (25 * FW_MS)
#define FIRST_RTO_FRAMES 48 /* more, since a slow link takes long over each */

static struct fw_connection *
find_or_make(struct fw_connections *all, const struct fw_txn_header *request)
{
	const uint32_t index = fw_connection_index(request->dst, request->vc);
	struct fw_connection *connection = all->by_index[index];

	if (fw_likely(connection != NULL))
		return connection;
	if (all->end == 0)
		fw_timers_init(&all->timers, FW_CONNECTIONS);
	all->end = FW_MAX(all->end, index + 1);
	connection = fw_calloc(1, sizeof(*connection) + all->endpoint->plane_count *
								sizeof(connection->planes[0]));
	connection->all = all;
	connection->node = all->endpoint->node;
	connection->endpoint = all->endpoint;
	connection->originator = all->originator;
	connection->ends = fw_ends_of(request);
	connection->max_in_flight = FW_TAGS;
	return all->by_index[index] = connection;
}

static bool
can_carry(const struct fw_connection *connection, const struct fw_outbound_plane *plane)
{
	return plane->handshake.streams != NULL && fw_connection_may_use(connection, plane->port);
}

/* The plane of the port that the policy chose, or any other until that has its streams. */
static const struct fw_outbound_plane *
choose_plane(struct fw_connection *connection, uint16_t port)
{
	const struct fw_outbound_plane *plane = fw_connection_plane(connection, port);

	if (fw_likely(can_carry(connection, plane)))
		return plane;
	if (plane->handshake.streams != NULL)
		return NULL;
	fw_initiator_add_plane(connection, port);
	for (plane = connection->planes;
	     plane < connection->planes + connection->endpoint->plane_count; plane++) {
		if (can_carry(connection, plane))
			return plane;
	}
	return NULL;
}

/* False if there is no way for it. */
static bool
send_copy(struct fw_tag *record, uint16_t port)
{
	struct fw_connection *connection = record->connection;
	struct fw_txn *plain = record->request, *wire;
	struct fw_streams *streams = NULL;

	if (port == FW_NO_PORT)
		port = fw_next_hop(connection->all->next_hops, &plain->header);
	if (!fw_connection_may_use(connection, port))
		return false;
	if (connection->endpoint->keys != NULL) {
		const struct fw_outbound_plane *plane = choose_plane(connection, port);

		if (plane == NULL)
			return false;
		streams = plane->handshake.streams;
		port = plane->port;
	}
	if (fw_likely(record->result_tag == FW_NO_TAG)) {
		wire = fw_txn_get(&connection->node->pool);
	} else {
		plain = wire = fw_connection_buffer(connection);
		wire->header.tag = record->request->header.tag;
		fw_request_read(wire, FW_DEDUP_RESULTS + record->result_tag * FW_BEAT, FW_BEAT);
	}
	if (fw_unlikely(record->was_sent) && streams == NULL && fw_request_series(plain) != NULL)
		*fw_request_series(plain) = 0;
	record->token = fw_connection_stamp(
		connection, plain,
		plain == record->request &&
			connection->originator->order.follows[plain->header.tag]);
	connection->endpoint->counters->retries += record->was_sent;
	record->was_sent = true;
	fw_tag_list_move(record, &connection->in_flight, false);
	fw_connection_transmit(connection, wire, plain, streams, port);
	if (fw_unlikely(connection->stamp.short_epoch == 0) && streams == NULL &&
	    --connection->flush.countdown == 0)
		fw_flush_advance(connection);
	return true;
}

/* A new AtomicR could overwrite a result in the dedup table, so all wait until it is fetched. */
static void
send_waiting(struct fw_connection *connection)
{
	const struct fw_tag_list *list =
		connection->fetches > 0 ? &connection->fetching : &connection->waiting;

	while (list->count > 0 && connection->in_flight.count < connection->max_in_flight) {
		struct fw_tag *record = TAILQ_FIRST(&list->records);

		if (record->state != FW_TAG_HELD) {
			/* The next hello needs a tag too. */
			if (connection->originator->free_tags.count <= 1)
				return;
			record = fw_originator_retag(connection->originator, record);
		}
		if (!send_copy(record, FW_NO_PORT)) {
			fw_connection_reset(connection);
			return;
		}
	}
}

/* A completer that restarted while the streams were idle could only drop what they bring. */
static bool
needs_new_streams(const struct fw_connection *connection)
{
	return connection->endpoint->keys != NULL &&
	       (connection->generation != connection->all->generation ||
		(connection->in_flight.count == 0 &&
		 connection->node->now - connection->used_at > fw_connection_rto(connection)));
}

static bool
may_send(const struct fw_connection *connection)
{
	return connection->state == FW_CONNECTION_OPEN && connection->fetches == 0 &&
	       connection->in_flight.count < connection->max_in_flight &&
	       !needs_new_streams(connection);
}

/* What was learned of a peer before the connection fell idle says nothing of it now. */
static void
forget_old_failures(struct fw_connection *connection)
{
	const fw_time now = connection->node->now;

	if (fw_connection_load(connection) == 0 &&
	    now - connection->used_at > 2 * connection->all->min_rto)
		connection->retry = (struct fw_retry){.began_at = now};
}

void
fw_connections_send(struct fw_connections *all, struct fw_txn *request)
{
	struct fw_connection *connection = find_or_make(all, &request->header);
	struct fw_tag *record = &all->originator->tags[request->header.tag];
	const fw_time now = all->endpoint->node->now;

	if (fw_unlikely(connection->state != FW_CONNECTION_OPEN))
		forget_old_failures(connection);
	record->connection = connection;
	record->request = request;
	record->result_tag = FW_NO_TAG;
	fw_tag_hold(record);
	fw_tag_list_move(record, &connection->waiting, false);
	if (fw_likely(connection->waiting.count == 1 && may_send(connection) &&
		      send_copy(record, request->output)))
		fw_connection_wake(connection, now + fw_connection_rto(connection));
	else
		fw_connection_wake(connection, now);
}

struct fw_connection *
fw_connections_ready_for_runs(struct fw_connections *all, uint16_t dst, uint8_t vc)
{
	struct fw_connection *connection = all->by_index[fw_connection_index(dst, vc)];

	/* A run is one record in flight, so none goes while a loss has those limited. */
	if (connection == NULL || connection->waiting.count > 0 || !may_send(connection) ||
	    connection->max_in_flight < FW_TAGS)
		return NULL;
	return connection->stamp.short_epoch != 0 || all->endpoint->keys != NULL ? connection
										 : NULL;
}

bool
fw_connection_carries_runs(struct fw_connection *connection, uint16_t port)
{
	return fw_connection_may_use(connection, port) &&
	       (connection->endpoint->keys == NULL ||
		can_carry(connection, fw_connection_plane(connection, port)));
}

static void
seal_run(const struct fw_connection *connection, struct fw_streams *streams, struct fw_txn *wire,
	 struct fw_txn *run)
{
	struct fw_slab_pool *slabs = &connection->node->pool.slabs;
	const uint32_t count = run->header.run_length, bytes = count * run->header.halves * FW_HALF;
	uint8_t *data = NULL;

	for (uint32_t index = 0; index < count; index++)
		run->items[index] |= fw_put_bits(connection->epoch, FW_ITEM_META);
	run->header.meta = connection->epoch;
	wire->slab = run->slab;
	if (bytes > 0) {
		data = fw_slab_room(slabs, bytes);
		fw_slab_take(slabs, data + bytes, count);
	}
	fw_stream_seal_run(&streams->of[FW_STREAM_REQUESTS], wire, data, run);
}

FW_VECTORIZED void
fw_connections_send_run(struct fw_connections *all, struct fw_tag *record, struct fw_txn *run,
			enum fw_follows follows, uint16_t port)
{
	struct fw_connection *connection =
		all->by_index[fw_connection_index(run->header.dst, run->header.vc)];
	struct fw_node *node = connection->node;
	struct fw_txn *wire = fw_txn_get(&node->pool);

	if (all->endpoint->keys != NULL) {
		const struct fw_outbound_plane *plane = fw_connection_plane(connection, port);

		port = plane->port;
		seal_run(connection, plane->handshake.streams, wire, run);
	} else {
		record->token = connection->stamp.token;
		fw_run_stamp(run, &connection->stamp, follows, &connection->bits);
		*wire = *run;
		if (wire->slab != NULL)
			wire->slab->users += wire->header.run_length;
	}
	wire->own_tag = run->header.tag;
	wire->credit.port = FW_NO_PORT;
	record->connection = connection;
	record->request = run;
	record->result_tag = FW_NO_TAG;
	record->was_sent = true;
	fw_tag_list_move(record, &connection->in_flight, false);
	fw_tag_queue(record, port, node->now);
	fw_link_send(node->link_at[port], wire);
	fw_connection_wake(connection, node->now + fw_connection_rto(connection));
}

/* Returns when the oldest request will be overdue. One that is still in our own queue is not. */
static fw_time
check_overdue(struct fw_connection *connection)
{
	const fw_time now = connection->node->now, rto = fw_connection_rto(connection);
	const struct fw_tag *oldest = TAILQ_FIRST(&connection->in_flight.records);

	if (oldest == NULL)
		return FW_NEVER;
	if (oldest->state == FW_TAG_QUEUED)
		return now + rto;
	if (oldest->sent_at + rto > now)
		return oldest->sent_at + rto;
	/* If each epoch's answers come after it, the way is just slow, as a capped class is. */
	if (connection->overdue_epochs++ > 0 && connection->saw_late_answer)
		connection->round_trip = FW_MIN(rto / 2, connection->node->pod->lifetime / 4);
	connection->saw_late_answer = false;
	fw_connection_reset(connection);
	return now;
}

static fw_time
advance(struct fw_connection *connection)
{
	const fw_time now = connection->node->now;
	fw_time due;

	if (fw_connection_load(connection) == 0)
		return FW_NEVER;
	if (connection->state == FW_CONNECTION_OPEN && needs_new_streams(connection))
		connection->state = FW_CONNECTION_CLOSING;
	switch (connection->state) {
	case FW_CONNECTION_CONNECTING:
	case FW_CONNECTION_RECOVERING:
		if (connection->retry.missed_timeout == 0)
			return fw_initiator_poll(connection);
		due = fw_initiator_poll(connection);
		if (now < connection->retry.fails_again_at)
			return FW_MIN(due, connection->retry.fails_again_at);
		connection->retry.fails_again_at = now + FW_PATHLESS_DELAY;
		fw_recovery_fail_overdue(connection);
		return due;
	case FW_CONNECTION_CLOSED:
	case FW_CONNECTION_CLOSING:
		if (connection->in_flight.count > connection->refused)
			return check_overdue(connection);
		fw_connection_reset(connection);
		return now;
	default:
		send_waiting(connection);
		/* With nothing under way, those that are left wait for a free tag. */
		return connection->in_flight.count == 0 && fw_connection_load(connection) > 0
			       ? now + connection->all->min_rto
			       : check_overdue(connection);
	}
}

void
fw_connections_poll(struct fw_connections *all, struct fw_poll_budget *budget)
{
	while (fw_connections_due(all) <= all->endpoint->node->now &&
	       !fw_poll_budget_is_spent(budget)) {
		const uint32_t index = fw_timers_first(&all->timers).owner;
		struct fw_connection *connection = all->by_index[index];
		const uint64_t hellos = all->endpoint->counters->hellos;
		const uint32_t waiting = connection->waiting.count;

		fw_timers_set(&all->timers, index, FW_NEVER);
		fw_connection_wake(connection, advance(connection));
		budget->spent += all->endpoint->counters->hellos - hellos + waiting -
				 FW_MIN(connection->waiting.count, waiting);
	}
}

/* The way may be back since the last hello, so one more is tried before the others fail too. */
static void
note_missed_timeout(struct fw_connection *connection, const struct fw_tag *record)
{
	const fw_time now = connection->node->now;

	if (connection->retry.missed_timeout == 0) {
		fw_connection_retry_now(connection);
		connection->retry.fails_again_at =
			now + FW_MIN(2 * fw_connection_rto(connection),
				     connection->node->pod->lifetime / 4);
	}
	connection->retry.missed_timeout =
		FW_MAX(connection->retry.missed_timeout,
		       FW_MIN(record->source->timeout, now - record->completion.issued_at));
}

/* A request is about to be completed, for whatever reason. */
static void
release(struct fw_originator *originator, struct fw_tag *record)
{
	struct fw_connection *connection = record->connection;

	if (fw_unlikely(record->request == NULL)) {
		fw_tag_list_move(record, NULL, false);
		return;
	}
	/* It has timed out. It must not be done later, behind those that now may follow it. */
	if (fw_unlikely(record->list == &connection->in_flight)) {
		connection->in_doubt = true;
		if (fw_connection_is_sending(connection))
			fw_connection_reset(connection);
	}
	if (fw_unlikely(record->expires_at <= connection->node->now) &&
	    !fw_connection_is_sending(connection))
		note_missed_timeout(connection, record);
	connection->retry.idle_rounds = 0;
	fw_tag_list_move(record, NULL, false);
	connection->fetches -= record->result_tag != FW_NO_TAG;
	connection->used_at = connection->node->now;
	fw_txn_put(&originator->node->pool, record->request);
	record->request = NULL;
	if (fw_unlikely(connection->waiting.count + connection->fetching.count > 0 ||
			connection->refused > 0))
		fw_connection_wake(connection, connection->used_at);
}

/* It keeps its place among those under way, which go again in their order. */
void
fw_connections_unsent(struct fw_connections *all, uint16_t tag)
{
	struct fw_tag *record = &all->originator->tags[tag];
	struct fw_connection *connection = record->connection;

	if (record->request == NULL) {
		fw_originator_give_up(all->originator, tag);
		return;
	}
	fw_tag_hold(record);
	record->refusal = FW_STATUS_TIMEOUT;
	if (record->list == &connection->in_flight && fw_connection_is_sending(connection))
		fw_connection_reset(connection);
	fw_connection_wake(connection, all->endpoint->node->now);
}

void
fw_connections_lose_port(struct fw_connections *all, uint16_t port)
{
	for (uint32_t tag = 0; all->end > 0 && tag < FW_TAGS; tag++) {
		const struct fw_tag *record = &all->originator->tags[tag];
		struct fw_connection *connection = record->connection;

		if ((record->state != FW_TAG_SENT && record->state != FW_TAG_QUEUED) ||
		    connection == NULL || record->port != port)
			continue;
		if (record->list == &connection->in_flight && fw_connection_is_sending(connection))
			fw_connection_reset(connection);
		else if (record->request == NULL && !fw_connection_is_sending(connection))
			fw_connection_retry_now(connection);
	}
}

void
fw_connections_note_link_change(struct fw_connections *all)
{
	/* Streams keep their paths until a hello lets the switches choose again. */
	all->generation++;
	for (uint32_t index = 0; all->has_backed_off && index < all->end; index++) {
		struct fw_connection *connection = all->by_index[index];

		if (connection != NULL && connection->state == FW_CONNECTION_CONNECTING &&
		    connection->retry.unanswered > FW_PROMPT_HELLOS)
			fw_connection_retry_now(connection);
	}
	all->has_backed_off = false;
}

/* Their answers go to fw_initiator_take(), and a lack of one shows in `retry.at`. */
static void
ignore_completion(struct fw_source *source FW_UNUSED,
		  const struct fw_completion *completion FW_UNUSED)
{
}

void
fw_connections_init(struct fw_connections *all, struct fw_endpoint *endpoint,
		    struct fw_originator *originator, const struct fw_next_hops *next_hops)
{
	const struct fw_pod *pod = endpoint->node->pod;
	fw_time slowest_frame = 0;

	for (const struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count;
	     link++)
		slowest_frame = FW_MAX(slowest_frame, fw_time_to_send(link->mtu, link->rate));
	all->endpoint = endpoint;
	all->originator = originator;
	all->next_hops = next_hops;
	all->source = (struct fw_source){
		.complete = ignore_completion, .timeout = 2 * pod->lifetime, .is_overhead = true};
	all->min_rto = FW_MIN(2 * fw_longest_link_timeout(pod),
			      LONGEST_FIRST_RTO + FIRST_RTO_FRAMES * slowest_frame) +
		       4 * pod->longest_delay;
	originator->release = release;
}

void
fw_connections_free(struct fw_connections *all)
{
	for (uint32_t index = 0; index < all->end; index++) {
		for (uint32_t plane = 0;
		     all->by_index[index] != NULL && plane < all->endpoint->plane_count; plane++)
			fw_streams_drop(&all->by_index[index]->planes[plane].handshake.streams);
		free(all->by_index[index]);
	}
	fw_timers_free(&all->timers);
}
