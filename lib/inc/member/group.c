/* SPDX-License-Identifier: Apache-2.0 */
/* Creates and destroys a member's groups, on the accelerator's worker. */
#include "inc/member/group.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/planes.h"
#include "inc/member/private.h"

static int
add_members(struct fw_group *group, const uint16_t *ids, uint16_t own, struct fw_error *error)
{
	const struct fw_pod *pod = group->pod;
	uint16_t rank_of_id[FW_MAX_ACCELERATORS] = {0};
	uint32_t position = 0;

	for (uint32_t rank = 0; rank < group->size; rank++) {
		const uint16_t id = ids[rank];
		const struct fw_pod_node *config;

		if (id >= FW_MAX_ACCELERATORS || pod->node_of_id[id] == FW_NONE)
			return fw_fail(error, "the pod has no accelerator with ID %u", id);
		config = &pod->nodes[pod->node_of_id[id]];
		if (config->kind == FW_NODE_EXTERNAL)
			return fw_fail(error, "%s is external, and cannot be in a group",
				       config->name);
		if (id != own && !fw_pod_may_talk(pod, own, id))
			return fw_fail(error, "%s is not in the vpod of %s", config->name,
				       group->node->config->name);
		if (fw_id_set_has(&group->members, id))
			return fw_fail(error, "%s is in the group twice", config->name);
		fw_id_set_add(&group->members, id);
		group->ids[rank] = id;
		group->order = fw_subseed(group->order, id);
		rank_of_id[id] = rank;
	}
	if (!fw_id_set_has(&group->members, own))
		return fw_fail(error, "%s is not in the group", group->node->config->name);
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
	fw_group_find_planes(group);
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
