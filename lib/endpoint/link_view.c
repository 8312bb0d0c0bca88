/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps an accelerator's view of the pod's links up to date, on its worker. */
#include "endpoint/link_view.h"

#include "base/alloc.h"
#include "endpoint/accelerator.h"
#include "pod/graph.h"
#include "ualink/dl/message.h"

static uint32_t
far_node(const struct fw_link *link)
{
	return fw_pod_neighbour(link->node->pod, link->node->index, link->number);
}

static bool
is_in_plane(const struct fw_pod *pod, uint32_t node, uint32_t member)
{
	return FW_MIN(node, member) >= pod->accelerator_count &&
	       pod->nodes[node].plane == pod->nodes[member].plane;
}

/* A plane may restart and number its LSAs from one again, and no accelerator can remind it of the
 * old. So one that is cut off from a plane forgets, and is synchronised when it is back. */
static void
forget_lost_plane(struct fw_lsdb *lsdb, const struct fw_link *lost)
{
	const struct fw_node *node = lost->node;
	const uint32_t far = far_node(lost);

	for (uint32_t port = 0; port < node->link_count; port++) {
		if (node->link_at[port]->up &&
		    is_in_plane(node->pod, far_node(node->link_at[port]), far))
			return;
	}
	for (uint32_t entry = 0; entry < 2 * lsdb->announced.count; entry++) {
		const uint32_t link = lsdb->announced.items[entry / 2];

		if (is_in_plane(node->pod, node->pod->links[link].nodes[entry % 2], far))
			fw_lsdb_flush(lsdb, link, entry % 2);
	}
}

/* A switch that has restarted in a split plane never learns what it said before, and so cannot
 * correct it. A subscriber forgets that when it is linked to the switch again, and is told anew. */
static void
forget_regained_switch(struct fw_lsdb *lsdb, const struct fw_link *regained)
{
	const struct fw_node *node = regained->node;
	const uint32_t far = far_node(regained);
	const struct fw_index_list *links = &node->pod->nodes[far].links;

	for (const struct fw_link *link = node->links; link < node->links + node->link_count;
	     link++) {
		if (link != regained && link->up && far_node(link) == far)
			return;
	}
	for (const uint32_t *link = links->items; link < links->items + links->count; link++)
		fw_lsdb_flush(lsdb, *link, fw_link_side(&node->pod->links[*link], far));
}

static void
subscribe(struct fw_link *link)
{
	if (link->peer_kind == FW_NODE_SWITCH)
		fw_link_post(link, FW_DL_SUBSCRIBE);
}

static bool
has_announced_link(const struct fw_pod *pod)
{
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (fw_link_is_announced(pod, &pod->links[link]))
			return true;
	}
	return false;
}

void
fw_link_view_follow(struct fw_accelerator *accelerator)
{
	struct fw_link_view *view = &accelerator->link_view;
	const struct fw_node *node = &accelerator->node;

	if (view->is_following)
		return;
	view->is_following = true;
	if (!has_announced_link(node->pod))
		return;
	if (accelerator->lsdb == NULL)
		accelerator->lsdb = fw_lsdb_create(node->pod, false);
	view->links = fw_calloc(node->pod->link_count, sizeof(*view->links));
	for (uint32_t port = 0; port < node->link_count; port++)
		subscribe(node->link_at[port]);
	fw_link_view_poll(accelerator);
}

void
fw_link_view_link_changed(struct fw_accelerator *accelerator, struct fw_link *link)
{
	struct fw_link_view *view = &accelerator->link_view;

	view->version++;
	if (link->up == link->reported_up || accelerator->lsdb == NULL)
		return;
	view->is_stale = true;
	if (!link->up) {
		forget_lost_plane(accelerator->lsdb, link);
	} else if (view->links != NULL) {
		forget_regained_switch(accelerator->lsdb, link);
		subscribe(link);
	}
}

static unsigned int
worse_side(const struct fw_lsdb *lsdb, uint32_t link, enum fw_lsa_type type)
{
	return FW_MAX(fw_lsdb_value(lsdb, (struct fw_lsa_key){link, 0, type}),
		      fw_lsdb_value(lsdb, (struct fw_lsa_key){link, 1, type}));
}

/* Finds the switches whose LSAs can still get here. */
static void
find_reachable(const struct fw_accelerator *accelerator, struct fw_bfs *bfs)
{
	const struct fw_node *node = &accelerator->node;
	bool is_down[FW_MAX_LINKS];

	for (uint32_t link = 0; link < node->pod->link_count; link++)
		is_down[link] =
			worse_side(accelerator->lsdb, link, FW_LSA_STATE) == FW_OUT_OF_SERVICE;
	for (uint32_t port = 0; port < node->link_count; port++)
		is_down[node->config->links.items[port]] = !node->link_at[port]->up;
	*bfs = (struct fw_bfs){.pod = node->pod, .dead = is_down};
	fw_bfs_run(bfs, node->index, 1);
	bfs->dead = NULL;
}

/*
 * A switch that cannot be reached cannot take back what it said, so it is not believed, as in OSPF.
 * `reachable` is searched when it is first needed, and has a `count` of zero until then.
 */
static enum fw_link_condition
advertised_condition(const struct fw_accelerator *accelerator, uint32_t link,
		     struct fw_bfs *reachable)
{
	const enum fw_lsa_state state = worse_side(accelerator->lsdb, link, FW_LSA_STATE);

	if (state <= FW_LAST_RESORT)
		return state == FW_IN_SERVICE ? FW_LINK_IN_SERVICE : FW_LINK_LAST_RESORT;
	for (unsigned int side = 0; side < 2; side++) {
		if (!fw_lsdb_value(accelerator->lsdb, (struct fw_lsa_key){link, side, FW_LSA_DEAD}))
			continue;
		if (reachable->count == 0)
			find_reachable(accelerator, reachable);
		if (reachable->distance[accelerator->node.pod->links[link].nodes[side]] != FW_NONE)
			return FW_LINK_DEAD;
	}
	return FW_LINK_SILENT;
}

/* It is kept out of line, so that an ordinary poll does not have its large stack frame. */
static __attribute__((noinline)) void
refresh(struct fw_accelerator *accelerator)
{
	const struct fw_index_list *announced = &accelerator->lsdb->announced;
	struct fw_link_view *view = &accelerator->link_view;
	struct fw_bfs reachable;

	reachable.count = 0;
	for (uint32_t place = 0; place < announced->count; place++) {
		const uint32_t link = announced->items[place];
		const struct fw_viewed_link before = view->links[link],
					    now = {advertised_condition(accelerator, link,
									&reachable),
						   worse_side(accelerator->lsdb, link,
							      FW_LSA_FOLD)};

		view->version +=
			now.condition != before.condition || now.halvings != before.halvings;
		view->links[link] = now;
	}
}

void
fw_link_view_poll(struct fw_accelerator *accelerator)
{
	struct fw_link_view *view = &accelerator->link_view;
	uint32_t changes;

	if (view->links == NULL)
		return;
	changes = atomic_load_explicit(&accelerator->lsdb->changes, memory_order_relaxed);
	if (fw_likely(changes == view->seen_changes && !view->is_stale))
		return;
	view->seen_changes = changes;
	view->is_stale = false;
	refresh(accelerator);
}

uint32_t
fw_link_view_version(const struct fw_accelerator *accelerator)
{
	return accelerator->link_view.version;
}

static struct fw_viewed_link
advertised(const struct fw_accelerator *accelerator, uint32_t link)
{
	const struct fw_viewed_link *links = accelerator->link_view.links;

	return links != NULL ? links[link] : (struct fw_viewed_link){0};
}

/* The accelerator's own end of a link, or NULL. */
static const struct fw_link *
own_end(const struct fw_node *node, uint32_t link)
{
	const struct fw_pod_link *config = &node->pod->links[link];
	const unsigned int side = fw_link_side(config, node->index);

	return config->nodes[side] == node->index ? node->link_at[config->ports[side]] : NULL;
}

static enum fw_link_condition
condition_of_end(const struct fw_link *end)
{
	if (fw_link_is_dead(end))
		return FW_LINK_DEAD;
	if (end->suspect || end->usable != FW_ALL_KINDS)
		return FW_LINK_SILENT;
	return end->drained ? FW_LINK_LAST_RESORT : FW_LINK_IN_SERVICE;
}

enum fw_link_condition
fw_link_view_condition(const struct fw_accelerator *accelerator, uint32_t link)
{
	const struct fw_link *end = own_end(&accelerator->node, link);
	const enum fw_link_condition heard = advertised(accelerator, link).condition;

	if (end == NULL)
		return heard;
	/* News that a link is dead is old if the link is up and its peer is heard. */
	if (heard == FW_LINK_DEAD && end->up && !end->suspect)
		return FW_LINK_SILENT;
	return FW_MAX(heard, condition_of_end(end));
}

uint64_t
fw_link_view_rate(const struct fw_accelerator *accelerator, uint32_t link)
{
	const struct fw_link *end = own_end(&accelerator->node, link);

	return fw_folded_rate(
		&accelerator->node.pod->links[link],
		FW_MAX(advertised(accelerator, link).halvings, end != NULL ? end->halvings : 0));
}
