/* SPDX-License-Identifier: Apache-2.0 */
/* Sets up a node's links, and serves those that have work, on the node's worker. */
#include "ualink/node.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"

/* Half a large frame. */
#define FLITS_PER_ACTIVE_LINK 7
/*
 * With many outputs, short frames are better than data that has left the cache. The lower limit is
 * about a core's own cache, and holds if the frames would be half full.
 */
#define FEWEST_UNSERVED_FLITS 512
#define MOST_UNSERVED_FLITS 1536
#define LINKS_FOR_HUGE_PAGES 32

int
fw_node_init(struct fw_node *node, const struct fw_node_ops *ops, const struct fw_node_setup *setup,
	     const struct fw_schedule *schedule, size_t own_buffers, struct fw_error *error)
{
	const struct fw_pod_node *config = &setup->pod->nodes[setup->index];
	size_t buffers = own_buffers;
	struct fw_link *link;

	node->ops = ops;
	node->keys = setup->keys;
	node->pod = setup->pod;
	node->config = config;
	node->index = setup->index;
	node->events = setup->events;
	node->random.state = setup->entropy;
	for (uint32_t port = 0; port < config->links.count; port++) {
		if (setup->ports[port] != NULL) {
			node->link_count++;
			buffers +=
				FW_TXN_KINDS * setup->pod->links[config->links.items[port]].credits;
		}
	}
	if (fw_txn_pool_init(&node->pool, buffers, error) < 0)
		return -1;
	/* Most of a link is its address caches, of which few rows are ever touched. */
	node->links = fw_reserve(FW_MAX(node->link_count, 1) * sizeof(*node->links), error);
	if (node->links == NULL)
		return -1;
	/* A link without a rate is as fast as this core, and many of them would outrun the TLB. */
	if (node->link_count >= LINKS_FOR_HUGE_PAGES &&
	    setup->pod->links[config->links.items[0]].rate == FW_UNLIMITED)
		madvise(node->links, node->link_count * sizeof(*node->links), MADV_HUGEPAGE);
	node->link_at = fw_calloc(config->links.count, sizeof(*node->link_at));
	fw_timers_init(&node->timers, node->link_count);
	link = node->links;
	for (uint32_t port = 0; port < config->links.count; port++) {
		if (setup->ports[port] != NULL) {
			node->link_at[port] = link;
			fw_link_init(link++, node, port, setup->ports[port], schedule);
		}
	}
	return 0;
}

void
fw_node_free(struct fw_node *node)
{
	for (uint32_t index = 0; node->links != NULL && index < node->link_count; index++)
		fw_link_free(&node->links[index]);
	fw_timers_free(&node->timers);
	free(node->link_at);
	fw_unreserve(node->links, FW_MAX(node->link_count, 1) * sizeof(*node->links));
	fw_txn_pool_free(&node->pool);
}

fw_time
fw_node_service(struct fw_node *node)
{
	struct fw_timer timer;

	node->unflushed_flits = node->unserved_flits = 0;
	while ((timer = fw_timers_first(&node->timers)).due <= node->now) {
		fw_timers_set(&node->timers, timer.owner, FW_NEVER);
		fw_link_activate(&node->links[timer.owner]);
	}
	while (node->first_active != NULL) {
		struct fw_link *link = node->first_active;

		node->first_active = link->next_active;
		link->active = false;
		node->active_count--;
		fw_timers_set(&node->timers, link - node->links, fw_link_service(link));
	}
	return fw_timers_first(&node->timers).due;
}

void
fw_node_send_echoes(struct fw_node *node)
{
	node->owes_echoes = false;
	for (struct fw_link *link = node->links; link < node->links + node->link_count; link++) {
		if (link->liveness.owes_echo)
			fw_link_send_echo(link, FW_LINK_ECHO);
		link->liveness.owes_echo = false;
	}
}

void
fw_node_send_full_frames(struct fw_node *node)
{
	for (struct fw_link *link = node->first_active; link != NULL; link = link->next_active)
		fw_link_send_full_frames(link);
}

void
fw_node_note_flits(struct fw_node *node, uint32_t count)
{
	const uint32_t enough = node->active_count * FLITS_PER_ACTIVE_LINK;

	if (node->flush_early == NULL)
		return;
	node->unflushed_flits += count;
	node->unserved_flits += count;
	if (node->unserved_flits >=
	    FW_MIN(FW_MAX(enough, FEWEST_UNSERVED_FLITS), MOST_UNSERVED_FLITS)) {
		node->ops->poll(node);
	} else if (node->unflushed_flits >= enough) {
		node->unflushed_flits = 0;
		node->flush_early(node);
	}
}

void
fw_node_report(struct fw_node *node, enum fw_event_kind kind, uint32_t value)
{
	const struct fw_event event = {
		.at = node->now,
		.kind = kind,
		.node = node->index,
		.link = FW_NONE,
		.value = value,
	};

	node->events->emit(node->events, &event);
}

void
fw_node_release_all(struct fw_node *node, struct fw_txn_list *list)
{
	FW_TXN_FOREACH(txn, list)
		fw_node_release(node, txn);
}

void
fw_node_split(struct fw_node *node, struct fw_txn *run, struct fw_txn_list *singles)
{
	fw_run_split(&node->pool, run, singles);
	fw_txn_free(&node->pool, run);
}

void
fw_node_split_all(struct fw_node *node, struct fw_txn_list *list)
{
	struct fw_txn_list singles = {0};

	FW_TXN_FOREACH(txn, list) {
		if (fw_txn_is_run(txn))
			fw_node_split(node, txn, &singles);
		else
			fw_txn_append(&singles, txn);
	}
	*list = singles;
}
