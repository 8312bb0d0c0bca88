/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The paths that a pod promises to use, worked out from its links alone. The routes, the balancer
 * and the trees of the engines are under test, so nothing here asks them.
 *
 * Routes do not follow link state, so a path is a shortest route that climbs and then descends in
 * the pod without faults (docs/configuration.md). A detour does not count.
 *
 * For the simulator's thread.
 */
#pragma once

#include "sim/chaos/spans.h"
#include "workload/scenario.h"

struct fw_paths;

/* `pod` outlives it. Its faults do not matter. */
struct fw_paths *fw_paths_create(const struct fw_pod *pod);
void fw_paths_destroy(struct fw_paths *paths);

/*
 * Until when one path from one accelerator to another stays good, from `time` on. It is `time` if
 * none is good then. `links` says, by link, when each is good.
 */
fw_time fw_paths_route_until(struct fw_paths *paths, const struct fw_spans *links, fw_time time,
			     uint32_t from, uint32_t to);

/*
 * The same for a tree of engines that reaches all `members`. A tree stands in only for one that
 * groups them alike. False if the pod has no such tree even without faults.
 */
bool fw_paths_tree_until(struct fw_paths *paths, const struct fw_spans *links, fw_time time,
			 const struct fw_index_list *members, fw_time *until);
