/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A node is what accelerators and switch cores share: some links, and the buffers behind their
 * credits. It does no I/O and reads no clock. Its worker, which makes all calls after set-up, hands
 * it frames and the time, and it gives frames to its ports.
 */
#pragma once

#include "base/timers.h"
#include "ualink/link/link.h"
#include "ualink/tl/token.h"

/* What makes a node an accelerator or a switch. Each takes over the transactions in its list,
 * which may have runs. */
struct fw_node_ops {
	/* Some have come, all by one link. Each holds credits until fw_node_release() gets it. */
	void (*deliver)(struct fw_node *node, struct fw_txn_list *burst);
	/* Transactions have left, or were lost with a link. */
	void (*retire)(struct fw_node *node, struct fw_txn_list *gone);
	/* Queued transactions that did not leave: too old, or their link no longer accepts them. */
	void (*reject)(struct fw_node *node, struct fw_txn_list *unsent, bool expired);
	/* Optional: a link's `usable`, `accepting`, `suspect` or `drained` has changed. It is
	 * called before `reject`. */
	void (*link_changed)(struct fw_node *node, struct fw_link *link);
	/* Optional: a link is about to fill a frame, so this is the time to queue more. */
	void (*feed)(struct fw_node *node);
	/* Does the node's own work around fw_node_service(), and returns its next deadline. */
	fw_time (*poll)(struct fw_node *node);
	/* Optional: a DL message of the link-state protocol has come. */
	void (*receive_message)(struct fw_node *node, const struct fw_link *link, uint32_t word);
};

struct fw_node_keys;

struct fw_node_setup {
	const struct fw_pod *pod;
	uint32_t index; /* in the pod */
	/* For each of the pod node's links; NULL where another core has it. */
	struct fw_port *const *ports;
	struct fw_event_sink *events;
	uint64_t seed;	  /* of choices that a run repeats */
	uint64_t entropy; /* of sessions */
	/* NULL if it has none. They stay the caller's, and outlive the node or its next rekey. */
	struct fw_node_keys *keys;
};

/* Frames of one link that have been unpacked, and not yet parsed. */
struct fw_rx_burst {
	struct fw_link *link; /* or NULL */
	uint32_t flits;
	bool has_ended; /* with a flit that was not full, where its sender ended a stream */
	struct fw_tl_stream stream;
};

struct fw_node {
	const struct fw_node_ops *ops;
	const struct fw_pod *pod;
	const struct fw_pod_node *config;
	uint32_t index;
	fw_time now;
	struct fw_event_sink *events;
	struct fw_random random;
	struct fw_node_keys *keys; /* or NULL */
	struct fw_txn_pool pool;
	struct fw_link **link_at; /* by port; NULL where another core has it */
	struct fw_link *links;
	uint32_t link_count;
	struct fw_link *first_active, *last_active;
	uint32_t active_count;
	bool owes_echoes;
	uint32_t unserved_flits;  /* that have come since the last service */
	uint32_t unflushed_flits; /* and since the last service or flush */
	/* Optional: sends what is worth sending before the next poll. See fw_node_note_flits(). */
	void (*flush_early)(struct fw_node *node);
	struct fw_timers timers;
	/* Grows with each transaction that gets somewhere. Any thread may read it. */
	atomic_uint_fast64_t progress;
	struct fw_rx_burst rx_burst;
};

/* `node` is zeroed. It gets `own_buffers` besides those that its credits stand for. */
int fw_node_init(struct fw_node *node, const struct fw_node_ops *ops,
		 const struct fw_node_setup *setup, const struct fw_schedule *schedule,
		 size_t own_buffers, struct fw_error *error);
void fw_node_free(struct fw_node *node);

/* Serves the links that are active or due, and returns when the next one is due. */
fw_time fw_node_service(struct fw_node *node);

/* The node's own poll calls this if it `owes_echoes`, to show its peers that it is not stuck. */
void fw_node_send_echoes(struct fw_node *node);

/* Has each active link send the frames that it can fill. The rest waits for fw_node_service(). */
void fw_node_send_full_frames(struct fw_node *node);

/*
 * A frame has been taken. Flushes early once enough have come to fill frames on the active links,
 * so that transactions leave while they are in the cache, however many more frames are waiting.
 */
void fw_node_note_flits(struct fw_node *node, uint32_t count);

/* Parses and delivers what fw_link_receive_more() has left. */
void fw_node_end_burst(struct fw_node *node);

void fw_node_report(struct fw_node *node, enum fw_event_kind kind, uint32_t value);

static inline void
fw_node_note_progress(struct fw_node *node, uint64_t count)
{
	/* One thread writes it, so it needs no locked addition. */
	atomic_store_explicit(&node->progress,
			      atomic_load_explicit(&node->progress, memory_order_relaxed) + count,
			      memory_order_relaxed);
}

/* Has the link served by the next fw_node_service(). */
FW_INLINE void
fw_link_activate(struct fw_link *link)
{
	struct fw_node *node = link->node;

	if (link->active)
		return;
	link->active = true;
	node->active_count++;
	link->next_active = NULL;
	if (node->first_active == NULL)
		node->first_active = link;
	else
		node->last_active->next_active = link;
	node->last_active = link;
}

/* Queues a transaction on a link that is usable for its kind. */
FW_INLINE void
fw_link_send(struct fw_link *link, struct fw_txn *txn)
{
	fw_egress_push(&link->egress, txn, link->node->now);
	fw_link_activate(link);
}

/* Whether all of its links are known to be dead. Silence does not count. */
static inline bool
fw_node_is_cut_off(const struct fw_node *node)
{
	for (uint32_t index = 0; index < node->link_count; index++) {
		if (!fw_link_is_dead(&node->links[index]))
			return false;
	}
	return true;
}

FW_INLINE bool
fw_link_accepts(const struct fw_link *link, const struct fw_txn_header *header)
{
	return link->accepting & fw_queue_bit(header->kind, header->vc);
}

/* What nobody would send again may also wait where the link does not accept it. */
FW_INLINE bool
fw_link_may_queue(const struct fw_link *link, const struct fw_txn *txn)
{
	if (fw_likely(fw_link_accepts(link, &txn->header)))
		return true;
	if (fw_txn_is_self_addressed(&txn->header))
		return link->up;
	return (link->usable >> txn->header.kind & 1) &&
	       !fw_txn_is_recoverable(link->node->pod, txn);
}

/* Queues a transaction unless the link does not accept it. `now` is its node's. */
FW_INLINE bool
fw_link_try_send(struct fw_link *link, struct fw_txn *txn, fw_time now)
{
	if (fw_likely(fw_egress_join(&link->egress, txn, now)))
		return true;
	if (!fw_link_accepts(link, &txn->header))
		return false;
	fw_link_send(link, txn);
	return true;
}

/* Frees a buffer of this node, and returns its credits to the link that it came by. */
FW_INLINE void
fw_node_release(struct fw_node *node, struct fw_txn *txn)
{
	if (txn->credit.port != FW_NO_PORT) {
		struct fw_link *link = node->link_at[txn->credit.port];

		fw_rx_credits_free(&link->rx_credits, &txn->credit, fw_txn_count(txn));
		fw_link_activate(link);
	}
	fw_txn_free(&node->pool, txn);
}

/* Frees all of a list, in the form of fw_node_ops.retire. */
void fw_node_release_all(struct fw_node *node, struct fw_txn_list *list);

/* Adds a run's transactions to `singles`, and frees the run, which is the node's own. */
void fw_node_split(struct fw_node *node, struct fw_txn *run, struct fw_txn_list *singles);

/* Replaces each such run in a list by its transactions. */
void fw_node_split_all(struct fw_node *node, struct fw_txn_list *list);
