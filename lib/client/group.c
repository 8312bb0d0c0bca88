/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Creates groups, sets their options, and reports how their collectives end. Calls come on the
 * caller's thread; `finish` runs on the worker.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "client/client.h"

static int
list_ids(const struct flitway_node *node, const int *ranks, int count, uint16_t *ids)
{
	if (count < 1 || (uint32_t)count > node->pod->accelerator_count)
		return fw_report(FLITWAY_INVALID, "a group of %s has 1 to %u members, not %d",
				 node->pod->path, node->pod->accelerator_count, count);
	for (int index = 0; index < count; index++) {
		const int rank = ranks != NULL ? ranks[index] : index;

		if (fw_check_rank(node, rank) < 0)
			return FLITWAY_INVALID;
		ids[index] = fw_config_of_rank(node, rank)->id;
	}
	return FLITWAY_OK;
}

struct creation {
	struct flitway_node *node;
	uint16_t ids[FW_MAX_ACCELERATORS];
	int count;
	uint64_t label;
	struct flitway_group **result;
};

static int
create(void *argument)
{
	const struct creation *wanted = argument;
	struct flitway_node *node = wanted->node;
	struct fw_error error;
	struct fw_group *members =
		fw_group_create(node->member, wanted->ids, wanted->count, wanted->label, &error);
	struct flitway_group *group;

	if (members == NULL)
		return fw_report(FLITWAY_INVALID, "%s", error.text);
	fw_touch_accelerator(node);
	fw_group_announce(members);
	group = *wanted->result = fw_calloc(1, sizeof(*group));
	group->node = node;
	group->members = members;
	group->count = wanted->count;
	group->rank = fw_group_rank(members);
	group->has_engine = fw_group_has_engine(members);
	LIST_INSERT_HEAD(&node->groups, group, owned);
	return FLITWAY_OK;
}

int
flitway_group_create(struct flitway_node *node, const int *ranks, int count, uint64_t label,
		     struct flitway_group **group)
{
	struct creation wanted = {.node = node, .count = count, .label = label, .result = group};

	if (group == NULL)
		return fw_report_null("group");
	*group = NULL;
	if (node == NULL)
		return fw_report_null("node");
	if (list_ids(node, ranks, count, wanted.ids) < 0)
		return FLITWAY_INVALID;
	return fw_driver_call(&node->driver, create, &wanted);
}

void
fw_group_release(struct flitway_group *group)
{
	LIST_REMOVE(group, owned);
	fw_group_destroy(group->members);
	free(group);
}

static bool
is_unused(const void *group)
{
	return ((const struct flitway_group *)group)->unended == 0;
}

static int
destroy(void *argument)
{
	struct flitway_group *group = argument;

	fw_driver_wait(&group->node->driver, is_unused, group, FW_NEVER);
	fw_group_release(group);
	return FLITWAY_OK;
}

int
flitway_group_destroy(struct flitway_group *group)
{
	return group == NULL ? FLITWAY_OK : fw_driver_call(&group->node->driver, destroy, group);
}

static int
resume(void *argument)
{
	struct flitway_group *group = argument;

	fw_driver_wait(&group->node->driver, is_unused, group, FW_NEVER);
	fw_group_resume(group->members);
	return FLITWAY_OK;
}

int
flitway_group_resume(struct flitway_group *group)
{
	return group == NULL ? fw_report_null("group")
			     : fw_driver_call(&group->node->driver, resume, group);
}

int
flitway_group_rank(const struct flitway_group *group)
{
	return group == NULL ? fw_report_null("group") : group->rank;
}

int
flitway_group_has_engine(const struct flitway_group *group)
{
	return group == NULL ? fw_report_null("group") : group->has_engine;
}

int
flitway_group_set(struct flitway_group *group, enum flitway_group_option option, uint64_t value)
{
	if (group == NULL)
		return fw_report_null("group");
	if ((unsigned int)option > FLITWAY_ROUNDING_SEED)
		return fw_report(FLITWAY_INVALID, "a group has no option %d", (int)option);
	if (option != FLITWAY_ROUNDING_SEED && value > 1)
		return fw_report(FLITWAY_INVALID, "the option is 0 or 1, not %" PRIu64, value);
	return fw_driver_set(&group->node->driver, &group->options[option], value);
}

static void
finish(struct fw_collective *collective)
{
	static const enum flitway_status statuses[FW_OUTCOMES] = {
		[FW_MISSING] = FLITWAY_MISSING,
		[FW_MISMATCH] = FLITWAY_MISMATCH,
		[FW_REFUSED] = FLITWAY_REFUSED,
		[FW_NO_SWITCH] = FLITWAY_NO_SWITCH,
		[FW_BUSY] = FLITWAY_BUSY,
		[FW_CANCELLED] = FLITWAY_CANCELLED,
		[FW_KEY_MISMATCH] = FLITWAY_REFUSED,
	};
	struct flitway_request *request =
		FW_CONTAINER(collective, struct flitway_request, collective);
	struct fw_error error;

	if (collective->outcome != FW_DONE) {
		fw_collective_explain(request->group->members, collective, &error);
		fw_request_fail(request,
				fw_collective_is_out_of_step(collective)
					? FLITWAY_OUT_OF_STEP
					: statuses[collective->outcome],
				"%s", error.text);
	}
	fw_request_end(request);
}

void
fw_group_adopt(struct flitway_request *request)
{
	struct fw_collective *collective = &request->collective;
	struct flitway_group *group = request->group;

	group->unended++;
	if (!fw_collective_is_primitive(collective->type) && group->options[FLITWAY_USE_RING])
		collective->algorithm = FW_ALGORITHM_RING;
	if (fw_collective_reduces(collective->type)) {
		if (group->options[FLITWAY_STOCHASTIC_ROUNDING])
			collective->reduction.rounding = FW_ROUND_STOCHASTIC;
		collective->reduction.seed = group->options[FLITWAY_ROUNDING_SEED];
	}
	collective->timeout = request->timeout;
	collective->done = finish;
}
