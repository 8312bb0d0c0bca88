/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The trees of engines that serve a group: one for each plane, and those that can stand in for it.
 * It runs on the accelerator's worker. A `number` is a plane's.
 */
#pragma once

#include "inc/member/group.h"

/* Fills in `planes`. Every member finds the same. */
void fw_group_find_planes(struct fw_group *group);

/*
 * The first fit tree from sequence number `from` on, to which this member has a link no worse than
 * `worst`. A suspect link is out of service.
 */
bool fw_group_route(struct fw_group *group, uint32_t number, uint32_t from, enum fw_lsa_state worst,
		    struct fw_route *route);

/* How many fit trees it takes to try every top, with every tie-break that makes a difference. */
uint32_t fw_group_trees(struct fw_group *group, uint32_t number);

/* The next sequence number with the plane's own top; or `from`, if the link to that is unfit. */
uint32_t fw_group_default_tree(const struct fw_group *group, uint32_t number, uint32_t from);

/* Whether one of this member's links is out of service, but not known to be dead. */
bool fw_group_awaits_link(const struct fw_group *group);

/* It changes when one of this member's links goes down, comes up, is drained or is suspected. */
uint64_t fw_group_link_stamp(const struct fw_group *group);
