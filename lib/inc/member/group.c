/* SPDX-License-Identifier: Apache-2.0 */
#include "inc/member/group.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/call.h"

static uint32_t
node_of_rank(const struct fw_group *group, uint32_t rank)
{
	return group->pod->node_of_id[group->ids[rank]];
}

/* Takes the members' switches for one plane, unless another has one of them. */
static bool
claim_switches(const struct fw_group *group, const struct fw_tree *tree, bool *taken)
{
	for (uint32_t rank = 0; rank < group->size; rank++) {
		if (taken[fw_tree_parent(tree, node_of_rank(group, rank))])
			return false;
	}
	for (uint32_t rank = 0; rank < group->size; rank++)
		taken[fw_tree_parent(tree, node_of_rank(group, rank))] = true;
	return true;
}

/* Tries the lowest switches first. Within a tier, groups begin at different ones. */
static void
find_planes(struct fw_group *group)
{
	const struct fw_pod *pod = group->pod;
	const uint32_t switches = pod->node_count - pod->accelerator_count,
		       own = node_of_rank(group, group->rank);
	bool *taken = fw_calloc(pod->node_count, sizeof(*taken));
	uint32_t most = FW_MAX_PLANES, tiers = 0;
	struct fw_tree tree;

	fw_tree_init(&tree, pod);
	for (uint32_t rank = 0; rank < group->size; rank++)
		most = FW_MIN(most, pod->nodes[node_of_rank(group, rank)].links.count);
	for (uint32_t node = 0; node < pod->node_count; node++)
		tiers = FW_MAX(tiers, tree.tier[node]);
	for (uint32_t step = 0; step < tiers * switches && group->plane_count < most; step++) {
		const uint32_t id = (step + fw_group_salt(group)) % switches,
			       top = pod->accelerator_count + id;
		struct fw_plane *plane = &group->planes[group->plane_count];

		if (tree.tier[top] != step / switches + 1 || taken[top])
			continue;
		plane->shape = fw_group_shape(group, &tree, id,
					      (struct fw_leaning){.salt = fw_group_salt(group)});
		if (plane->shape == 0 || !claim_switches(group, &tree, taken))
			continue;
		plane->top = id;
		plane->port = fw_tree_port(&tree, own, own);
		plane->last = (struct fw_route){0, id, fw_group_salt(group), plane->port};
		group->plane_count++;
	}
	fw_tree_free(&tree);
	free(taken);
}

static int
add_members(struct fw_group *group, const uint16_t *ids, uint16_t own, struct fw_error *error)
{
	const struct fw_pod *pod = group->pod;
	uint16_t rank_of_id[FW_MAX_ACCELERATORS] = {0};
	uint32_t position = 0;

	for (uint32_t rank = 0; rank < group->size; rank++) {
		const uint16_t id = ids[rank];

		if (id >= FW_MAX_ACCELERATORS || pod->node_of_id[id] == FW_NONE)
			return fw_fail(error, "the pod has no accelerator with ID %u", id);
		if (pod->nodes[pod->node_of_id[id]].kind == FW_NODE_EXTERNAL)
			return fw_fail(error, "%s is external, and cannot be in a group",
				       pod->nodes[pod->node_of_id[id]].name);
		if (id != own && !fw_pod_may_talk(pod, own, id))
			return fw_fail(error, "%s is not in the vpod of %s",
				       pod->nodes[pod->node_of_id[id]].name,
				       pod->nodes[pod->node_of_id[own]].name);
		if (fw_id_set_has(&group->members, id))
			return fw_fail(error, "%s is in the group twice",
				       pod->nodes[pod->node_of_id[id]].name);
		fw_id_set_add(&group->members, id);
		group->ids[rank] = id;
		group->order = fw_subseed(group->order, id);
		rank_of_id[id] = rank;
	}
	if (!fw_id_set_has(&group->members, own))
		return fw_fail(error, "%s is not in the group",
			       pod->nodes[pod->node_of_id[own]].name);
	group->rank = rank_of_id[own];
	for (uint32_t id = 0; (id = fw_id_set_next(&group->members, id)) != FW_NONE; id++) {
		group->rank_of_position[position++] = rank_of_id[id];
		group->name = fw_subseed(group->name, id);
	}
	return 0;
}

struct fw_group *
fw_group_create(struct fw_member *member, const uint16_t *ids, uint32_t count, uint64_t label,
		struct fw_error *error)
{
	const struct fw_node *node = &member->accelerator->node;
	struct fw_group *group;

	if (count == 0 || count > FW_MAX_ACCELERATORS) {
		fw_fail(error, "a group has 1 to %d members, not %u", FW_MAX_ACCELERATORS, count);
		return NULL;
	}
	group = fw_calloc(1, sizeof(*group));
	group->pod = node->pod;
	group->node = node;
	group->size = count;
	group->name = label;
	group->ids = fw_calloc(count, sizeof(*group->ids));
	group->rank_of_position = fw_calloc(count, sizeof(*group->rank_of_position));
	if (add_members(group, ids, node->config->id, error) < 0) {
		fw_group_destroy(group);
		return NULL;
	}
	find_planes(group);
	fw_history_attach(member, group);
	return group;
}

void
fw_group_destroy(struct fw_group *group)
{
	if (group == NULL)
		return;
	if (group->history != NULL)
		group->history->group = NULL;
	free(group->ids);
	free(group->rank_of_position);
	free(group);
}

uint32_t
fw_group_rank(const struct fw_group *group)
{
	return group->rank;
}

uint64_t
fw_group_successes(const struct fw_group *group)
{
	return group->history->successes;
}

void
fw_group_count_queued(struct fw_group *group, int change)
{
	group->history->queued += change;
}

bool
fw_group_has_engine(const struct fw_group *group)
{
	return group->plane_count > 0;
}

uint32_t
fw_group_rank_of(const struct fw_group *group, uint16_t id)
{
	return fw_id_set_has(&group->members, id)
		       ? group->rank_of_position[fw_id_set_position(&group->members, id)]
		       : FW_NONE;
}
