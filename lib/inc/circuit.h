/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A circuit carries the collectives of one ID over one link: between a member and its switch, or
 * between two engines. It runs on its node's worker.
 *
 * A link keeps order, and loses nothing while its session lasts. So a circuit only gives out tags,
 * seals and opens, and sends in runs. It repeats nothing: when it may have lost something, its
 * `epoch` changes, and its owner gives up what was under way.
 *
 * In a switch, two circuits share that work. The engine's gives out the tags, and one on the core
 * that has the link seals and opens.
 */
#pragma once

#include "endpoint/free_tags.h"
#include "inc/protocol.h"
#include "inc/tunnel.h"

/* Of each end. An engine's are the upper half. */
#define FW_CIRCUIT_TAGS FW_FIRST_ENGINE_TAG

struct fw_circuit;

/* A member or an engine. The first three take a transaction over, and any may be given a run. */
struct fw_circuit_ops {
	void (*send)(struct fw_circuit *circuit, struct fw_txn *txn);
	void (*release)(struct fw_circuit *circuit, struct fw_txn *txn);
	void (*split)(struct fw_circuit *circuit, struct fw_txn *run, struct fw_txn_list *singles);
	/* Returns the status for the response. Only whole-block writes to a window come as a run.
	 */
	enum fw_status (*serve)(struct fw_circuit *circuit, const struct fw_txn *request);
	/* So many responses, from that of `index` on, are for requests that had this cookie. */
	void (*complete)(struct fw_circuit *circuit, uint64_t cookie,
			 const struct fw_txn *responses, uint32_t index, uint32_t count);
	/* In place of those two, for a circuit that only seals and opens. It takes `txn` over. */
	void (*pass_on)(struct fw_circuit *circuit, struct fw_txn *txn);
};

/* What the circuits of one member or engine share. */
struct fw_circuit_owner {
	const struct fw_circuit_ops *ops;
	struct fw_node *node;
	struct fw_circuit *circuits;
	size_t queued; /* requests that have been made; the owner subtracts those that have left */
	uint64_t keyless, forged, refused_hellos, stray_responses, unsent;
};

/* How a request goes, and what its answer is for. */
struct fw_sending {
	uint8_t vc, traffic_class;
	uint64_t cookie;
};

struct fw_circuit {
	struct fw_circuit_owner *owner;
	struct fw_circuit *next; /* of its owner */
	uint16_t port, id;
	uint32_t epoch;
	uint32_t link_epoch; /* changes with `epoch`, unless only the tunnel has begun anew */
	uint64_t session;
	fw_time heard_at; /* in an engine: when something last came by it */
	bool is_up;
	bool is_awaited; /* `serve` sets it if the sender waits for the answer, even if that is OK
			  */
	bool is_sealed;
	uint32_t tunnel_resets;
	struct fw_tunnel *tunnel; /* NULL in an open vpod, and in an engine */
	struct fw_fifo waiting;	  /* messages that lack a tag or a key */
	struct fw_free_tags tags;
	uint64_t cookies[FW_CIRCUIT_TAGS];
};

/* The body may free `circuit`. */
#define FW_CIRCUIT_FOREACH(circuit, owner)                                  \
	for (struct fw_circuit * (circuit) = (owner)->circuits, *following; \
	     (circuit) != NULL && (following = (circuit)->next, true); (circuit) = following)

/* `circuit` is zeroed. `keys` outlive it, and are NULL in an open vpod or a switch that has none.
 */
void fw_circuit_init(struct fw_circuit *circuit, struct fw_circuit_owner *owner, uint16_t port,
		     uint16_t id, const struct fw_vpod_keys *keys);
void fw_circuit_free(struct fw_circuit *circuit);

/* Tells it how its link is. Call it before any other function. */
void fw_circuit_follow(struct fw_circuit *circuit, uint64_t session, bool is_up, bool is_suspect);

/* Tells an engine's circuit of its tunnel: a number that changes when that begins anew. */
void fw_circuit_follow_resets(struct fw_circuit *circuit, uint32_t resets);

/* Takes over a transaction or a run that has its tags, and seals it in place if it has a tunnel. */
void fw_circuit_send(struct fw_circuit *circuit, struct fw_txn *txn);

/* Sends hellos, and the messages that waited for them. Returns when it next must be called. */
fw_time fw_circuit_poll(struct fw_circuit *circuit);

/* Takes over a transaction or a run that has come by its link. */
void fw_circuit_receive(struct fw_circuit *circuit, struct fw_txn *txn);

/* Sends a message, before anything that is written later. */
void fw_circuit_post(struct fw_circuit *circuit, struct fw_sending sending,
		     const struct fw_message *message);

/* How many blocks it can take now. That is none, or at least a run. */
uint32_t fw_circuit_room(struct fw_circuit *circuit, uint8_t vc);

/*
 * Writes blocks that it has room for to a window. If `data` lies in a slab of the node, name that,
 * and it is shared and not copied. Without a tunnel, whole blocks are then not even read.
 */
void fw_circuit_write(struct fw_circuit *circuit, struct fw_sending sending, uint64_t address,
		      const uint8_t *data, uint32_t length, struct fw_slab *slab);

/* Reads within one block of a member's memory. It must have room. */
void fw_circuit_read(struct fw_circuit *circuit, struct fw_sending sending, uint64_t address,
		     uint32_t length);

/* Whether all that it was given has been answered. */
static inline bool
fw_circuit_is_idle(const struct fw_circuit *circuit)
{
	return circuit->tags.count == FW_CIRCUIT_TAGS && circuit->waiting.count == 0;
}
