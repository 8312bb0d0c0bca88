/* SPDX-License-Identifier: Apache-2.0 */
/* Pods with two ways through them, and looks at their runs. */
#pragma once

#include "runtime/runtime.h"
#include "sim/run.h"

/* gpu0 and gpu1 on leaf0 write to gpu2 and gpu3 on leaf1. Entries 2 to 5 of `links` are the trunks.
 */
#define CLOS                                                                        \
	"switches=[{'name':'leaf[0-1],spine[0-1]'}] "                               \
	"links=[{'from':'gpu[0-1]','to':'leaf0'},{'from':'gpu[2-3]','to':'leaf1'}," \
	"{'from':'leaf0','to':'spine0'},{'from':'leaf1','to':'spine0'},"            \
	"{'from':'leaf0','to':'spine1'},{'from':'leaf1','to':'spine1'}] "           \
	"workloads=[{'type':'write','from':'gpu[0-1]','to':'gpu[2-3]','bytes':'1MiB','timeout':'200us'}] "

static inline uint32_t
link_index(const struct run *run, const char *name)
{
	const uint32_t link = fw_pod_find_link(run->pod, name);

	assert_int_not_equal(link, FW_NONE);
	return link;
}

static inline const struct fw_link_snapshot *
link_called(const struct run *run, const char *name)
{
	return &run->results->links[link_index(run, name)];
}

/* Of a run that is under way. Side 0 is the first in the name. */
static inline struct fw_end *
end_called(const struct run *run, const char *name, unsigned int side)
{
	return run->runtime->ends[link_index(run, name)][side];
}

/* The time of the last such event, or FW_NEVER. */
static inline fw_time
time_of(const struct run *run, enum fw_event_kind kind, uint32_t value)
{
	fw_time at = FW_NEVER;

	for (uint32_t index = 0; index < run->results->event_count; index++) {
		const struct fw_event *event = &run->results->events[index];

		if (event->kind == kind && event->value == value)
			at = event->at - run->results->began_at;
	}
	return at;
}
