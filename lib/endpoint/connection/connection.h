/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The originator's end of connections, on the accelerator's worker. A connection is an originator,
 * a completer and a virtual channel, and it lives in epochs. It keeps each request until its answer
 * comes. When one may have been lost, a hello begins a new epoch, the completer's
 * duplicate-detection table says what was done, and the rest goes again. None of this can reorder
 * the requests to a block (block_order.h). tests/model/connection.pml is its model.
 *
 * An answer counts only if it has the epoch's token, or opens with the epoch's keys.
 *
 * requests.c and responses.c have the entry points. They call initiator.c, which calls recovery.c
 * and flush.c, and all may call state.c.
 */
#pragma once

#include "endpoint/connection/dedup.h"
#include "endpoint/connection/endpoint.h"
#include "endpoint/originator.h"
#include "endpoint/poll_budget.h"
#include "lb/next_hop.h"

#define FW_PROMPT_HELLOS 4 /* the wait doubles after so many, where there are several paths */

enum fw_connection_state {
	FW_CONNECTION_CLOSED, /* the next request begins a round */
	FW_CONNECTION_CONNECTING,
	FW_CONNECTION_RECOVERING, /* it reads the completer's table */
	FW_CONNECTION_OPEN,
	FW_CONNECTION_CLOSING, /* once all is answered, or refused */
};

struct fw_outbound_plane {
	uint16_t port; /* that the last hello took, and the streams keep to */
	uint8_t tries;
	fw_time next_hello;
	struct fw_handshake_initiator handshake; /* without a key it has only the hello */
};

/* How the attempts to open a connection have gone. It is forgotten when the connection is idle. */
struct fw_retry {
	fw_time at;		       /* of the next hello, or of giving up the table's read */
	uint32_t unanswered, refusals; /* hellos in a row that had no answer, or found no path */
	fw_time first_refusal;
	uint32_t idle_rounds; /* in a row, that completed no request */
	fw_time began_at;     /* the first of those */
	bool tries_each_path;
	fw_time missed_timeout; /* the longest that has passed since the last epoch; or zero */
	fw_time fails_again_at;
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
	struct fw_connections *all;
	struct fw_node *node; /* this and the next two are those of `all` */
	struct fw_endpoint *endpoint;
	struct fw_originator *originator;
	struct fw_ends ends;
	enum fw_connection_state state;
	uint8_t epoch, lowest_epoch; /* their numbers, under a key */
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
	struct fw_tag_list fetching;  /* AtomicRs that were done, to read their results */
	struct fw_tag_list in_flight; /* in the order of sending */
	struct fw_tag_list control;   /* hellos, and the read of the dedup table */
	uint32_t refused;	      /* of those in flight */
	uint32_t max_in_flight;	      /* one after a second loss, and one more for each answer */
	uint32_t fetches;	      /* also those that are under way */
	uint32_t hellos;	      /* of this round */
	struct fw_retry retry;
	uint32_t overdue_epochs;   /* that ended with a late request, since the last answer */
	bool saw_late_answer;	   /* a sealed one, after the last overdue epoch */
	uint64_t path, first_path; /* of the hello while it tries each path, and of that lap */
	uint16_t hello_port;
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

/* Takes over a request that has its tag and may go. `request->output` is the port that it prefers.
 */
void fw_connections_send(struct fw_connections *all, struct fw_txn *request);

/* Takes any response of a secure vpod, or one whose tag has a connection. */
void fw_connections_take(struct fw_connections *all, struct fw_txn *response);

/* The connection for these, if it is open and has nothing to catch up on; else NULL. */
struct fw_connection *fw_connections_ready_for_runs(struct fw_connections *all, uint16_t dst,
						    uint8_t vc);
/* Whether such a connection can send a run by this port, which may be FW_NO_PORT. */
bool fw_connection_carries_runs(struct fw_connection *connection, uint16_t port);

/*
 * Takes over a run that those two have allowed. If it is to be sealed, the current slab has room
 * for its data again.
 */
void fw_connections_send_run(struct fw_connections *all, struct fw_tag *record, struct fw_txn *run,
			     enum fw_follows follows, uint16_t port);

/* Takes a run of good answers. False, with nothing changed, if they must be taken singly. */
bool fw_connections_take_run(struct fw_connections *all, struct fw_txn *responses);

/* A request whose tag has a connection was queued, and will never leave. */
void fw_connections_unsent(struct fw_connections *all, uint16_t tag);

/* A hello or an answer has named a peer's incarnation. Nothing more is sent to an earlier one. */
void fw_connections_note_incarnation(struct fw_connections *all, uint16_t peer,
				     uint64_t incarnation);

/* What left by this port may be lost, or held up. */
void fw_connections_lose_port(struct fw_connections *all, uint16_t port);

/* A link has changed, here or elsewhere, so there may be a better path now. */
void fw_connections_note_link_change(struct fw_connections *all);

/* Acts on timers that have run out, within the budget. fw_connections_due() says when the next
 * will. */
void fw_connections_poll(struct fw_connections *all, struct fw_poll_budget *budget);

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

/* The rest is private to this folder. */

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

/* The retransmission timeout. One that is too short costs only a pause. */
static inline fw_time
fw_connection_rto(const struct fw_connection *connection)
{
	return connection->all->min_rto + 4 * connection->round_trip;
}

static inline void
fw_connection_wake(const struct fw_connection *connection, fw_time when)
{
	fw_timers_advance(&connection->all->timers,
			  fw_connection_index(connection->ends.completer, connection->ends.vc),
			  when);
}

static inline struct fw_outbound_plane *
fw_connection_plane(struct fw_connection *connection, uint16_t port)
{
	return &connection->planes[connection->endpoint->plane_of_port[port]];
}

static inline bool
fw_connection_may_use(const struct fw_connection *connection, uint16_t port)
{
	return port != FW_NO_PORT &&
	       fw_port_accepts(connection->all->next_hops, port, FW_REQUEST, connection->ends.vc);
}

/* What a control request, which a connection sends for itself, is for. It is the cookie. */
enum fw_control_request {
	FW_CONTROL_HELLO,
	FW_CONTROL_PROBE,
	FW_CONTROL_TABLE_READ,
};

/* Marks a request as one of this epoch. Returns the token that its answer will have. */
uint16_t fw_connection_stamp(struct fw_connection *connection, struct fw_txn *request,
			     bool follows);
/* Seals a request if there are `streams`, and queues it on a usable port. */
void fw_connection_transmit(struct fw_connection *connection, struct fw_txn *wire,
			    const struct fw_txn *plain, struct fw_streams *streams, uint16_t port);
/* A buffer with the connection's ends. */
struct fw_txn *fw_connection_buffer(const struct fw_connection *connection);
/* A tag must be free. It is never sent twice, only replaced. */
void fw_control_submit(struct fw_connection *connection, struct fw_txn *request,
		       enum fw_control_request purpose, uint16_t port);
/* Gives up those of a plane, or with FW_NONE all. */
void fw_control_cancel(struct fw_connection *connection, uint32_t plane);
/* These set the time of the next hello. The wait for its answer starts short again. */
void fw_connection_retry_now(struct fw_connection *connection);
void fw_connection_retry_later(struct fw_connection *connection);
/* Ends the epoch, and splits its runs. Nothing is sent until a hello has been answered. */
void fw_connection_reset(struct fw_connection *connection);

/* For a new epoch. */
void fw_flush_reset(struct fw_connection *connection);
/* Sends the next probes. Call it when `flush.countdown` has run out. */
void fw_flush_advance(struct fw_connection *connection);
void fw_flush_take(struct fw_connection *connection, const struct fw_hello *answer);

/* Decides each request that is under way by the completer's bits, and opens the connection. */
void fw_recovery_resolve(struct fw_connection *connection, const struct fw_tag_bits *done);
void fw_recovery_fail_all(struct fw_connection *connection, uint8_t status);
/* Fails the waiting requests that share a deadline which has passed. */
void fw_recovery_fail_overdue(struct fw_connection *connection);

/* While a connection is connecting or recovering. Returns when it next must be called. */
fw_time fw_initiator_poll(struct fw_connection *connection);
/* Asks for streams on the plane of a port, unless it has lately. */
void fw_initiator_add_plane(struct fw_connection *connection, uint16_t port);
/* Takes the response to a control request. */
void fw_initiator_take(struct fw_tag *record, const struct fw_txn *response);
