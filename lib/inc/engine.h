/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The collective engine of a switch. Members and the engines below join a collective; when all
 * have, the top engine pulls each chunk up the tree, combining on the way, and writes it back down.
 *
 * It holds no link's credit while it waits. Joining costs only a small record; buffers are taken
 * when a collective can run to its end, so waiting ones never keep it from that. One core runs it.
 */
#pragma once

#include "lb/next_hop.h"
#include "ualink/node.h"

/* By the names that the report gives them. */
#define FW_ENGINE_COUNTERS(X)                                    \
	X(collectives)	 /* that ended well */                   \
	X(busy)		 /* times that it had no room for one */ \
	X(reduced_bytes) /* of inputs */                         \
	X(engine_bytes_in_use)

struct fw_engine_counters {
#define FW_DECLARE_COUNTER(name) uint64_t name;
	FW_ENGINE_COUNTERS(FW_DECLARE_COUNTER)
#undef FW_DECLARE_COUNTER
};

/* What the switch does for its engine. */
struct fw_engine_host {
	/* Takes over a transaction for the neighbour at `port`, and drops it if the link is down.
	 */
	void (*send)(struct fw_engine_host *host, struct fw_txn *txn, uint16_t port);
	void (*release)(struct fw_engine_host *host, struct fw_txn *txn);
	/* Whether the filters would pass such requests for all of `bytes`, from its address on. */
	bool (*allows)(struct fw_engine_host *host, const struct fw_txn_header *request,
		       uint64_t bytes);
};

struct fw_engine;

/* The buffers that an engine needs in its node's pool. */
size_t fw_engine_buffers(const struct fw_pod_node *config);

struct fw_engine *fw_engine_create(struct fw_node *node, fw_port_state *ports,
				   struct fw_engine_host *host, struct fw_error *error);
void fw_engine_destroy(struct fw_engine *engine);

/* Whether a transaction that names one ID as SRC and DST, and came to this switch, is for its
 * engine. */
bool fw_engine_claims(const struct fw_node *node, const struct fw_txn *txn);

/* Takes over such a transaction. */
void fw_engine_take(struct fw_engine *engine, struct fw_txn *txn);

/* Takes back a buffer of its own, which has left or was dropped. */
void fw_engine_recycle(struct fw_engine *engine, struct fw_txn *txn);

/* Acts on time-outs and, if some have changed, on links. Returns its next deadline. */
fw_time fw_engine_poll(struct fw_engine *engine, bool links_changed);

const struct fw_engine_counters *fw_engine_counters(const struct fw_engine *engine);
