/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A switch has one node for each of its cores, and each runs on one worker. A link belongs to one
 * core, and so does the buffer of each transaction that came by it. Cores hand each other
 * transactions through mailboxes, and send the buffers back when those have left, which returns
 * their credits.
 */
#pragma once

#include "base/counters.h"
#include "base/mailbox.h"
#include "inc/engine/engine.h"

/* Every way in which a switch disposes of a transaction, by the name that the report gives it. */
#define FW_SWITCH_COUNTERS(X)                                                                \
	X(forwarded, "Transactions that were forwarded.")                                    \
	X(denied, "Requests that a filter denied.")                                          \
	X(crossed_vpods, "Requests refused because they would have left their vpod.")        \
	X(unroutable, "Transactions for a destination that the pod does not have.")          \
	X(unreachable, "Transactions whose every next hop was down or isolated.")            \
	X(handed_back, "Requests returned because their path was suspect or dead.")          \
	X(expired, "Transactions that were queued for the pod's lifetime.")                  \
	X(dropped_responses, "Responses dropped because they could not be delivered.")       \
	X(dropped_sealed, "Encrypted requests dropped because they could not be delivered.") \
	X(dropped_for_engine, "Transactions of the engine whose link was not usable.")

struct fw_switch_counters {
	FW_SWITCH_COUNTERS(FW_DECLARE_COUNTER)
};

/* Has a core polled soon. Called from the other cores. */
struct fw_waker {
	void (*wake)(struct fw_waker *waker);
};

/* Where a `mirror` stage's transactions go. Called from each of the switch's cores. */
struct fw_mirror {
	void (*see)(struct fw_mirror *mirror, const struct fw_txn *txn, fw_time now);
};

struct fw_switch_core {
	struct fw_node node;
	struct fw_switch *owner;
	uint32_t number;
	struct fw_next_hops next_hops;
	struct fw_waker *waker;
	uint64_t unflushed;   /* bit n: the mailbox to core n has a backlog */
	bool has_secure_link; /* on any core of the switch */
	struct fw_switch_counters counters;
	/* By destination: its only next hop, if this core has that link. */
	struct fw_link *direct[FW_MAX_ACCELERATORS];
	/* By destination: its only next hop, if another core has that link; else FW_NO_PORT. */
	uint16_t remote[FW_MAX_ACCELERATORS];
	struct fw_tunnels *tunnels;
	struct fw_engine_counters engine_counters; /* of what it has done for the engine */
	atomic_uint tasks_run FW_ALIGNED;
};

struct fw_switch {
	const struct fw_pod_node *config;
	uint8_t *core_of_port;
	fw_port_state *ports;
	struct fw_lsdb *lsdb;
	struct fw_mailbox *mailboxes; /* by receiving core, then sending core */
	struct fw_mailbox *returns;   /* likewise: buffers on their way back */
	struct fw_mailbox *tasks;     /* likewise, but only the engine's core sends */
	struct fw_switch_core *cores[FW_MAX_CORES];
	struct fw_engine *engine;		  /* or NULL */
	atomic_bool links_changed;		  /* since the engine last looked */
	struct fw_mirror *mirrors[FW_MAX_STAGES]; /* by stage; set by whoever makes the switch */
	/* Only the engine's core touches these: see tasks.h. */
	struct fw_fifo pending FW_ALIGNED;
	uint32_t tasks_posted[FW_MAX_CORES];
};

struct fw_switch *fw_switch_create(const struct fw_pod_node *config);
void fw_switch_destroy(struct fw_switch *sw);

/* Makes one core. `setup` has the ports that `core_of_port` gives it. */
struct fw_node *fw_switch_add_core(struct fw_switch *sw, uint32_t number,
				   const struct fw_node_setup *setup, struct fw_waker *waker,
				   struct fw_error *error);

static inline struct fw_switch_core *
fw_switch_core_of(struct fw_node *node)
{
	return FW_CONTAINER(node, struct fw_switch_core, node);
}

/* On a core's worker: its share of the engine's counters. */
struct fw_engine_counters fw_switch_engine_counters(const struct fw_switch_core *core);

/* On any core: has the engine look at its links and their tunnels. */
static inline void
fw_switch_alert_engine(struct fw_switch *sw)
{
	/* Release pairs with the engine's acquire, so that it sees their new state. */
	atomic_store_explicit(&sw->links_changed, true, memory_order_release);
	sw->cores[FW_ENGINE_CORE]->waker->wake(sw->cores[FW_ENGINE_CORE]->waker);
}

/* The rest is in forward.c. Each takes its transactions over, and may be given runs. */

/* For stages: adds a transaction to `singles`, or else each of a run's. */
void fw_switch_split(struct fw_switch_core *core, struct fw_txn *txn, struct fw_txn_list *singles);

/* Routes a burst that has passed the stages. */
void fw_switch_forward(struct fw_switch_core *core, struct fw_txn_list *burst);

/* For stages: answers a request with an error. A response cannot be answered, and is dropped. */
void fw_switch_refuse(struct fw_switch_core *core, struct fw_txn *txn, enum fw_status status);

void fw_switch_drop_for_engine(struct fw_switch_core *core, struct fw_txn *txn);

/* These dispose of transactions that were meant for a link which no longer accepts them. */
void fw_switch_reroute(struct fw_switch_core *core, struct fw_txn *txn);
void fw_switch_reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired);
