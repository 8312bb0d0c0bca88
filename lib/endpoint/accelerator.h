/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An accelerator is a node that answers requests from its memory, and sends those of its sources.
 * Once it is created, only its worker calls it.
 */
#pragma once

#include "endpoint/connection/connection.h"
#include "endpoint/connection/responder.h"
#include "endpoint/link_view.h"
#include "endpoint/memory.h"
#include "endpoint/poll_budget.h"

/* Sees each request for this accelerator before it is carried out. */
struct fw_observer {
	void (*see)(struct fw_observer *observer, const struct fw_txn *request);
	/* Likewise for a run of Reads or WriteFulls, in its order. */
	void (*see_run)(struct fw_observer *observer, const struct fw_txn *run);
};

/* Has the requests for FW_WINDOW_SPACE, which is no memory. */
struct fw_service {
	/* Turns a request into its response. */
	void (*serve)(struct fw_service *service, struct fw_txn *request);
	/* Called in each poll, outside the sources' callbacks. Returns when it next must be. */
	fw_time (*poll)(struct fw_service *service);
	/* Optional: takes over the transactions and runs that come from a switch's engine, which
	 * have SRC equal to DST. In an open vpod, requests for memory are not among them. */
	void (*take)(struct fw_service *service, struct fw_txn *txn);
	/* Optional: the node has new keys. */
	void (*rekey)(struct fw_service *service);
};

struct fw_accelerator {
	struct fw_node node;
	struct fw_memory memory;
	struct fw_observer *observer; /* or NULL */
	struct fw_service *service;   /* or NULL */
	struct fw_next_hops next_hops;
	struct fw_lsdb *lsdb; /* NULL if it has one link, until its view follows the pod */
	struct fw_link_view link_view;
	bool polls_again; /* a link has changed, or a source has work for the service */
	uint8_t ways[FW_MAX_ACCELERATORS]; /* by destination: an enum way of rxtx.c */
	struct fw_source *sources; /* a circular list, from the one whose turn it is; or NULL */
	uint32_t source_count;
	uint32_t issued_in_turn; /* requests, by that source */
	struct fw_poll_budget budget;
	struct fw_txn_list pathless; /* requests that are about to fail */
	fw_time pathless_due;
	struct fw_txn_list looped; /* requests to its own memory, which need no link */
	struct fw_accelerator_counters counters;
	struct fw_endpoint endpoint;
	struct fw_originator originator;
	struct fw_connections connections;
	struct fw_responder responder;
};

/* For each link and channel: a little over a frame of writes. Longer would only add latency. */
#define FW_MOST_QUEUED 40

static inline bool
fw_tx_is_backlogged(const struct fw_accelerator *accelerator, uint16_t port, uint8_t vc)
{
	const struct fw_egress *egress = &accelerator->node.link_at[port]->egress;

	return fw_fair_queue_length(&egress->classes[vc].queues[FW_REQUEST]) >= FW_MOST_QUEUED;
}

enum fw_room {
	FW_ROOM,
	FW_NO_ROOM_FOR_DESTINATION, /* another may have some */
	FW_NO_ROOM,
	FW_ONLY_SINGLY, /* for a run: none can go now, but a single request may */
};

struct fw_accelerator *fw_accelerator_create(const struct fw_node_setup *setup,
					     struct fw_error *error);
void fw_accelerator_destroy(struct fw_accelerator *accelerator);

/* Sources take turns. Neither call may be made from a source's own callbacks. */
void fw_accelerator_add_source(struct fw_accelerator *accelerator, struct fw_source *source);
/* The source has nothing outstanding. */
void fw_accelerator_remove_source(struct fw_accelerator *accelerator, struct fw_source *source);

/*
 * If a request can go now, sets `request` to a buffer with its source, destination and channel.
 * The caller builds it (ualink/tl/request.h) and submits it, before any other call.
 */
enum fw_room fw_accelerator_begin_by(struct fw_accelerator *accelerator, uint16_t port,
				     uint16_t dst, uint8_t vc, struct fw_txn **request);

/* Likewise, by the port that keeps the flow in order, as FW_NO_PORT asks for above. */
static inline enum fw_room
fw_accelerator_begin(struct fw_accelerator *accelerator, uint16_t dst, uint8_t vc,
		     struct fw_txn **request)
{
	return fw_accelerator_begin_by(accelerator, FW_NO_PORT, dst, vc, request);
}

void fw_accelerator_submit(struct fw_accelerator *accelerator, struct fw_source *source,
			   struct fw_txn *request, uint64_t cookie);

/* From a source's callbacks: has the service polled once more, before the present poll ends. */
static inline void
fw_accelerator_poll_again(struct fw_accelerator *accelerator)
{
	accelerator->polls_again = true;
}

/* For a move to another vpod: clears its memory, and becomes a new incarnation to its peers. */
void fw_accelerator_forget_tenant(struct fw_accelerator *accelerator);

/*
 * Gives an accelerator of a secure vpod new keys; the old may then be freed. Each connection pauses
 * until it is idle, and takes new masters. The vpod key before is accepted until the next call.
 */
void fw_accelerator_rekey(struct fw_accelerator *accelerator, struct fw_node_keys *keys);
