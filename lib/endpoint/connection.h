/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The originator's end of connections. It keeps each request until its answer comes. When one may
 * have been lost, a hello ends the epoch, the completer's ledger says what was done, and the rest
 * goes again. Requests of one connection that are under way together never conflict
 * (block_order.h), so none of this can reorder them.
 *
 * connection.c has the traffic, greeting.c the hellos, and recovery.c the verdicts.
 */
#pragma once

#include "endpoint/ledger.h"
#include "endpoint/originator.h"
#include "endpoint/party.h"
#include "lb/next_hop.h"

enum fw_connection_state {
	FW_CONNECTION_CLOSED, /* the next request begins a round */
	FW_CONNECTION_GREETING,
	FW_CONNECTION_READING, /* the ledger */
	FW_CONNECTION_OPEN,
	FW_CONNECTION_CLOSING, /* once all is answered, for new keys or a new path */
	FW_CONNECTION_PLAIN,   /* the peer knows no hello, so nothing can be sent twice */
};

struct fw_outbound_plane {
	struct fw_streams *streams; /* in a secure vpod, once this round's hello is answered */
	uint16_t port;		    /* that the last hello took, and the streams keep to */
	uint8_t tries;
	uint32_t serial, key_number; /* of that hello */
	fw_time next_hello;
	struct fw_hello hello;
};

struct fw_connection {
	struct fw_ends ends;
	enum fw_connection_state state;
	uint8_t epoch, lowest_epoch;
	uint32_t round;
	uint32_t generation; /* of its owner, when the round began */
	uint64_t peer_incarnation, answered_incarnation;
	bool in_doubt; /* `bits` may be wrong, though nothing is under way */
	bool uses_older_key, told_of_mismatch;
	struct fw_tag_list waiting;
	struct fw_tag_list
		fetching;	   /* waiting too: AtomicRs that were done, to read their results */
	struct fw_tag_list flying; /* in the order of sending */
	uint32_t most_flying; /* one, once a request is lost twice, and one more for each answer */
	uint32_t fetches;     /* also those that are under way */
	uint32_t hellos;      /* of this round */
	uint32_t silences, refusals; /* hellos in a row that had no answer, or an error */
	fw_time first_refusal, last_refusal;
	fw_time retry_at;   /* of the hello, or of the ledger's read */
	fw_time round_trip; /* the longest of late */
	fw_time used_at;
	struct fw_tag_bits bits;
	struct fw_outbound_plane planes[];
};

struct fw_connections {
	struct fw_party *party;
	struct fw_originator *originator;
	const struct fw_next_hops *next_hops;
	struct fw_source source; /* of hellos and reads of ledgers */
	fw_time least_patience;
	uint32_t generation;	 /* grows when streams are to take new keys or new paths */
	struct fw_timers timers; /* by index; set up with the first connection */
	uint32_t end;		 /* of the indexes in use */
	struct fw_connection *by_index[FW_CONNECTIONS];
};

/* `all` is zeroed. Its `source` is the caller's to expire. */
void fw_connections_init(struct fw_connections *all, struct fw_party *party,
			 struct fw_originator *originator, const struct fw_next_hops *next_hops);
void fw_connections_free(struct fw_connections *all);

/* Takes over a request that has its tag and may go. `request->output` is a wish. */
void fw_connections_send(struct fw_connections *all, struct fw_txn *request);

/* Takes any response of a secure vpod, or one whose tag has a connection. */
void fw_connections_take(struct fw_connections *all, struct fw_txn *response);

/* A request whose tag has a connection was queued, and will never leave. */
void fw_connections_unsent(struct fw_connections *all, uint16_t tag);

/* What left by this port may be lost. */
void fw_connections_lose_port(struct fw_connections *all, uint16_t port);

/* Returns when it next must be called. */
fw_time fw_connections_poll(struct fw_connections *all);

static inline fw_time
fw_connections_due(const struct fw_connections *all)
{
	return all->end == 0 ? FW_NEVER : fw_timers_first(&all->timers).due;
}

static inline uint32_t
fw_connections_backlog(const struct fw_connections *all, uint16_t dst, uint8_t vc)
{
	const struct fw_connection *connection = all->by_index[fw_connection_index(dst, vc)];

	return connection == NULL ? 0 : connection->waiting.count;
}

/* The rest is between the three files. */

static inline fw_time
fw_connections_now(const struct fw_connections *all)
{
	return all->party->node->now;
}

static inline uint32_t
fw_connection_load(const struct fw_connection *connection)
{
	return connection->waiting.count + connection->fetching.count + connection->flying.count;
}

/* How long an answer may take before the request counts as lost. Too short costs only a pause. */
static inline fw_time
fw_connection_patience(const struct fw_connections *all, const struct fw_connection *connection)
{
	return all->least_patience + 4 * connection->round_trip;
}

static inline void
fw_connection_wake(struct fw_connections *all, const struct fw_connection *connection, fw_time when)
{
	fw_timers_advance(&all->timers,
			  fw_connection_index(connection->ends.completer, connection->ends.vc),
			  when);
}

/* Seals a request if there are `streams`, and queues it on a usable port. */
void fw_connection_transmit(struct fw_connections *all, struct fw_txn *wire,
			    const struct fw_txn *plain, struct fw_streams *streams, uint16_t port);

/* Ends the epoch. Nothing is sent until a hello has been answered. */
void fw_greeting_begin(struct fw_connections *all, struct fw_connection *connection);
/* While a connection is greeting or reading. Returns when it next must be called. */
fw_time fw_greeting_advance(struct fw_connections *all, struct fw_connection *connection);
/* Asks for streams on the plane of a port, unless it has lately. */
void fw_greeting_extend(struct fw_connections *all, struct fw_connection *connection,
			uint16_t port);
/* As fw_source.complete. */
void fw_greeting_complete(struct fw_source *source, const struct fw_completion *completion);
/* Whether a tag is that of a hello. */
bool fw_greeting_awaits(const struct fw_connections *all, const struct fw_tag *record);

/* Decides each request that is under way by the completer's bits, and opens the connection. */
void fw_recovery_judge(struct fw_connections *all, struct fw_connection *connection,
		       const struct fw_tag_bits *done);
/* Fails all of its requests. */
void fw_recovery_give_up(struct fw_connections *all, struct fw_connection *connection,
			 uint8_t status);
/* Puts a request that was under way back in front of the waiting. */
void fw_recovery_hold(struct fw_connections *all, struct fw_tag *record);
