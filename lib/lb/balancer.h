/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One core's part of the link-state protocol, which runs on its worker. It advertises its own
 * links, floods what it receives, and keeps its own weights. An advertisement (LSA) travels as a DL
 * message, so it needs no controller, waits in no queue, and is replayed if it is lost.
 */
#pragma once

#include "base/counters.h"
#include "lb/weights.h"
#include "ualink/node.h"

/* By the names that the report gives them. */
#define FW_BALANCER_COUNTERS(X)                                       \
	X(link_messages, "Link-state advertisements that were sent.") \
	X(congestion_messages, "Congestion reports that were sent.")  \
	X(table_writes, "Times that a table of next-hop weights changed.")

struct fw_balancer_counters {
	FW_BALANCER_COUNTERS(FW_DECLARE_COUNTER)
};

/* A link of this node that is announced, or whose far end at most receives LSAs. */
struct fw_adjacency {
	uint32_t index; /* in the pod */
	unsigned int side;
	struct fw_link *link; /* NULL if another core has it */
	bool is_sent_to;      /* the far end needs LSAs for its next hops or its sealed streams */
	bool is_subscribed;   /* it has asked for all LSAs, since the link last went down */

	bool was_usable, needs_sync;
	uint8_t flaps;
	bool has_changed; /* until then it may be coming up for the first time */
	fw_time failed_at, held_until;

	uint8_t reported_level;
	fw_time reported_at;
};

struct fw_balancer {
	struct fw_node *node;
	struct fw_lsdb *lsdb;
	struct fw_weights weights;
	struct fw_adjacency *adjacencies;	   /* the announced ones first */
	uint32_t announced_count, adjacency_count; /* of those, and of all */
	/* The LSAs that this core has acted on: as `lsdb->announced`, by side and type. */
	uint16_t (*seen)[2][FW_LSA_TYPES];
	bool *reported_avoided; /* likewise, by place */
	uint32_t seen_changes;
	fw_time started_at;
	bool changed_lsdb; /* this core has changed the database, so the others must be woken */
	fw_time review_at;
	fw_time report_at;
	bool reported_congestion;
	uint16_t *pinned[FW_MAX_ACCELERATORS]; /* by source: next hops of flows that keep one */
	struct fw_balancer_counters counters;
};

/* NULL if the node has no announced link, and so nothing to choose or to advertise. */
struct fw_balancer *fw_balancer_create(struct fw_node *node, struct fw_lsdb *lsdb,
				       enum fw_policy policy);
void fw_balancer_destroy(struct fw_balancer *balancer);

/* For the node's operations: a link has changed, or a DL message has come. */
void fw_balancer_link_changed(struct fw_balancer *balancer, const struct fw_link *link);
void fw_balancer_receive(struct fw_balancer *balancer, const struct fw_link *link, uint32_t word);

/* Call it before the links are served. Returns when it next must be called. */
fw_time fw_balancer_poll(struct fw_balancer *balancer);

/* congestion.c, for the policies that need congestion reports. */
fw_time fw_congestion_report(struct fw_balancer *balancer);
void fw_congestion_record(struct fw_balancer *balancer, uint32_t link, unsigned int side,
			  uint8_t level);
/* How long a transaction would wait at one of this node's ports, and at the next switch. */
fw_time fw_congestion_ahead(const struct fw_balancer *balancer, uint16_t port,
			    const struct fw_txn_header *header);
