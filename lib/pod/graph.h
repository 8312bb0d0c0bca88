/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Breadth-first search of a pod's nodes and links, on the caller's thread. Only switches forward,
 * so a search reaches an accelerator but goes on from it only if it started there.
 */
#pragma once

#include "pod/pod.h"

/* Zero it, and set `pod`. */
struct fw_bfs {
	const struct fw_pod *pod;
	/* The caller may set these two before a search. */
	const bool *dead; /* by link: those that it does not cross; or NULL */
	bool by_routes;	  /* from one accelerator, it finds the nodes whose routes lead there */

	uint32_t distance[FW_MAX_NODES]; /* by node: links from the nearest source, or FW_NONE */
	uint32_t order[FW_MAX_NODES];	 /* the sources, then the switches reached, nearest first */
	uint32_t count;			 /* of `order` */
};

/* Searches from the `count` nodes that begin with node `first`, and replaces the last result. */
void fw_bfs_run(struct fw_bfs *bfs, uint32_t first, uint32_t count);

/* By node: links from the nearest accelerator, or 0 if no path leads to one. To be freed. */
uint32_t *fw_pod_tiers(const struct fw_pod *pod);

/*
 * Numbers the connected sets of switches from 0, in the order of their first switches, and returns
 * how many there are. `component` is by node, and FW_NONE for accelerators. `dead` may be NULL.
 */
uint32_t fw_pod_components(const struct fw_pod *pod, const bool *dead, uint32_t *component);
