/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The originator's end of connections. It keeps each request until its answer comes. When one may
 * have been lost, a hello ends the epoch, the completer's dedup table says what was done, and the
 * rest goes again. None of this can reorder the requests to a block (block_order.h).
 *
 * An answer counts only if it has the epoch's token, or opens with the epoch's keys.
 *
 * connection.c sends, and answers.c receives. greeting.c has the hellos, recovery.c the fate of
 * what was under way, and flush.c the probes that let requests be short. tests/model/connection.pml
 * is their model.
 */
#pragma once

#include "endpoint/ledger.h"
#include "endpoint/originator.h"
#include "endpoint/party.h"
#include "endpoint/stamp.h"
#include "lb/next_hop.h"

#define FW_PROMPT_HELLOS 4 /* the wait doubles after so many, where there are several paths */

enum fw_connection_state {
	FW_CONNECTION_CLOSED, /* the next request begins a round */
	FW_CONNECTION_CONNECTING,
	FW_CONNECTION_RECOVERING, /* the dedup table */
	FW_CONNECTION_OPEN,
	FW_CONNECTION_CLOSING, /* once all is answered, or refused */
};

struct fw_outbound_plane {
	struct fw_streams *streams; /* in a secure vpod, once this round's hello is answered */
	uint16_t port;		    /* that the last hello took, and the streams keep to */
	uint8_t tries;
	uint32_t key_number; /* of that hello */
	fw_time next_hello;
	struct fw_hello hello;
};

/* Without a key: the way to a short epoch. */
struct fw_flush {
	uint8_t clean;	    /* bit n: no request that is under way has the short epoch n */
	uint8_t probes;	    /* that are not answered yet */
	uint8_t asked;	    /* the short epoch that the probe names, or zero if they only flush */
	uint32_t countdown; /* requests until the next try */
	uint64_t path, next_path; /* of the first of those probes, and after the last */
	uint64_t nonce;
};

struct fw_connection {
	struct fw_ends ends;
	enum fw_connection_state state;
	uint8_t epoch, lowest_epoch; /* under a key */
	struct fw_stamp stamp;	     /* without one */
	uint8_t open_epoch;	     /* that those under way were sealed in */
	uint32_t unopened;	     /* of them, as notices have told */
	uint32_t round;
	uint32_t generation; /* of its owner, when the round began */
	uint64_t peer_incarnation, answered_incarnation;
	bool in_doubt;	 /* `bits` may be wrong, though nothing is under way */
	bool was_denied; /* a filter has dropped a sealed request of this epoch */
	bool uses_older_key, reported_mismatch;
	struct fw_tag_list waiting;
	struct fw_tag_list
		fetching; /* waiting too: AtomicRs that were done, to read their results */
	struct fw_tag_list in_flight; /* in the order of sending */
	struct fw_tag_list control;   /* hellos, and the read of the dedup table */
	uint32_t refused;	      /* of those flying */
	uint32_t
		max_in_flight; /* one, once a request is lost twice, and one more for each answer */
	uint32_t fetches;      /* also those that are under way */
	uint32_t hellos;       /* of this round */
	uint32_t silences, refusals; /* hellos in a row that had no answer, or found no path */
	fw_time first_refusal;
	uint32_t idle_rounds;	 /* in a row, that completed no request */
	fw_time began_at;	 /* the first of those */
	uint32_t overdue_epochs; /* that ended with a late request, since the last answer */
	bool saw_late_answer;	 /* a sealed one, after the last overdue epoch */
	bool tries_each_path;
	uint64_t path, first_path; /* of the hello while it does, and of that lap */
	uint16_t hello_port;
	fw_time missed_timeout; /* the longest that has passed since the last epoch; or zero */
	fw_time fails_again_at;
	fw_time retry_at;   /* of the hello, or of the dedup table's read */
	fw_time round_trip; /* the longest of late */
	fw_time round_trip_bound, bounded_at;
	fw_time used_at;
	struct fw_flush flush;
	struct fw_tag_bits bits;
	struct fw_outbound_plane planes[];
};

struct fw_connections {
	struct fw_endpoint *endpoint;
	struct fw_originator *originator;
	const struct fw_next_hops *next_hops;
	struct fw_source source; /* of hellos and reads of dedup tables */
	fw_time min_rto;
	uint32_t generation;	 /* grows when streams are to take new keys or new paths */
	bool has_backed_off;	 /* some connection may be waiting long for its next hello */
	struct fw_timers timers; /* by index; set up with the first connection */
	uint32_t end;		 /* of the indexes in use */
	struct fw_connection *by_index[FW_CONNECTIONS];
};

/* `all` is zeroed. Its `source` is the caller's to expire. */
void fw_connections_init(struct fw_connections *all, struct fw_endpoint *endpoint,
			 struct fw_originator *originator, const struct fw_next_hops *next_hops);
void fw_connections_free(struct fw_connections *all);

/* Takes over a request that has its tag and may go. `request->output` is a wish. */
void fw_connections_send(struct fw_connections *all, struct fw_txn *request);

/* Takes any response of a secure vpod, or one whose tag has a connection. */
void fw_connections_take(struct fw_connections *all, struct fw_txn *response);

/* A request whose tag has a connection was queued, and will never leave. */
void fw_connections_unsent(struct fw_connections *all, uint16_t tag);

/* A hello or an answer has named a peer's incarnation. Nothing more is sent to an earlier one. */
void fw_connections_note_incarnation(struct fw_connections *all, uint16_t peer,
				     uint64_t incarnation);

/* What left by this port may be lost, or held up. */
void fw_connections_lose_port(struct fw_connections *all, uint16_t port);

/* A link has changed, here or elsewhere, so there may be a better path now. */
void fw_connections_note_link_change(struct fw_connections *all);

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

/* The rest is between those files. */

static inline fw_time
fw_connections_now(const struct fw_connections *all)
{
	return all->endpoint->node->now;
}

static inline uint32_t
fw_connection_load(const struct fw_connection *connection)
{
	return connection->waiting.count + connection->fetching.count + connection->in_flight.count;
}

static inline bool
fw_connection_is_sending(const struct fw_connection *connection)
{
	return connection->state == FW_CONNECTION_OPEN ||
	       connection->state == FW_CONNECTION_CLOSING;
}

/* How long an answer may take before the request counts as lost. Too short costs only a pause. */
static inline fw_time
fw_connection_rto(const struct fw_connections *all, const struct fw_connection *connection)
{
	return all->min_rto + 4 * connection->round_trip;
}

static inline void
fw_connection_wake(struct fw_connections *all, const struct fw_connection *connection, fw_time when)
{
	fw_timers_advance(&all->timers,
			  fw_connection_index(connection->ends.completer, connection->ends.vc),
			  when);
}

static inline bool
fw_connection_may_use(const struct fw_connections *all, const struct fw_connection *connection,
		      uint16_t port)
{
	return port != FW_NO_PORT &&
	       fw_port_accepts(all->next_hops, port, FW_REQUEST, connection->ends.vc);
}

/* Marks a request as one of this epoch. Returns the token that its answer will have. */
uint16_t fw_connection_stamp(const struct fw_connections *all, struct fw_connection *connection,
			     struct fw_txn *request, bool follows);

/* Seals a request if there are `streams`, and queues it on a usable port. */
void fw_connection_transmit(struct fw_connections *all, struct fw_txn *wire,
			    const struct fw_txn *plain, struct fw_streams *streams, uint16_t port);

/* Ends the epoch. Nothing is sent until a hello has been answered. */
void fw_connection_reset(struct fw_connections *all, struct fw_connection *connection);
/* Has the next hello go at once, and the wait for its answer start short again. */
void fw_connection_retry_now(struct fw_connections *all, struct fw_connection *connection);
/* While a connection is greeting or reading. Returns when it next must be called. */
fw_time fw_initiator_poll(struct fw_connections *all, struct fw_connection *connection);
/* Asks for streams on the plane of a port, unless it has lately. */
void fw_initiator_add_plane(struct fw_connections *all, struct fw_connection *connection,
			    uint16_t port);
/* Takes a response whose tag is that of a hello, or of the read of a dedup table. */
void fw_initiator_take(struct fw_connections *all, struct fw_tag *record,
		       const struct fw_txn *response);

/* What a request of the connection's own is for. It is the request's cookie. */
enum fw_control_request {
	FW_CONTROL_HELLO,
	FW_CONTROL_PROBE,
	FW_CONTROL_TABLE_READ,
};

/* A buffer with the connection's ends. NULL if there is no tag for it. */
struct fw_txn *fw_control_begin(const struct fw_connections *all,
				const struct fw_connection *connection);
/* `token` is the one that its answer will have, or a hello's digest. */
void fw_control_submit(struct fw_connections *all, struct fw_connection *connection,
		       struct fw_txn *request, enum fw_control_request purpose, uint16_t token,
		       struct fw_streams *streams, uint16_t port);
/* Gives up those of a plane, or with FW_NONE all. */
void fw_control_cancel(struct fw_connections *all, struct fw_connection *connection,
		       uint32_t plane);

/* For a new epoch. */
void fw_flush_reset(const struct fw_connections *all, struct fw_connection *connection);
/* Sends the next probes. Call it when `flush.countdown` has run out. */
void fw_flush_advance(struct fw_connections *all, struct fw_connection *connection);
/* `answer` is NULL if the probe was refused. */
void fw_flush_take(struct fw_connections *all, struct fw_connection *connection,
		   const struct fw_hello *answer);

/* Decides each request that is under way by the completer's bits, and opens the connection. */
void fw_recovery_resolve(struct fw_connections *all, struct fw_connection *connection,
			 const struct fw_tag_bits *done);
/* Fails all of its requests. */
void fw_recovery_fail_all(struct fw_connections *all, struct fw_connection *connection,
			  uint8_t status);
/* Fails the waiting requests that share a deadline which has passed. */
void fw_recovery_fail_overdue(struct fw_connections *all, struct fw_connection *connection);
