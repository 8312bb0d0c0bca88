/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An accelerator's view of the pod's links, from which collectives compute their trees. It is made
 * from the LSAs of the planes that the accelerator is linked to, and from its own link ends. A link
 * of which it has no news is in service. Only the accelerator's worker calls it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fw_accelerator;
struct fw_link;

/* Worse is higher. */
enum fw_link_condition {
	FW_LINK_IN_SERVICE,
	FW_LINK_LAST_RESORT, /* drained, quarantined or lately flapping */
	FW_LINK_SILENT,	     /* suspect, or down or unusable but not known to be dead */
	FW_LINK_DEAD,	     /* known dead, as fw_link_is_dead() at either end that can tell */
};

/* What the LSAs say of a link. */
struct fw_viewed_link {
	uint8_t condition, halvings;
};

struct fw_link_view {
	bool is_following;
	bool is_stale;		      /* one of its own links has come up or gone down */
	struct fw_viewed_link *links; /* by link; NULL unless it has subscribed */
	uint32_t version;
	uint32_t seen_changes; /* of the database */
};

/* Subscribes to the pod's link state, unless it has already. The accelerator must then be polled.
 */
void fw_link_view_follow(struct fw_accelerator *accelerator);

/* Changes whenever either answer below may have. The accelerator's service is then polled. */
uint32_t fw_link_view_version(const struct fw_accelerator *accelerator);

/* `link` is an index into the pod's links. Both take constant time. */
enum fw_link_condition fw_link_view_condition(const struct fw_accelerator *accelerator,
					      uint32_t link);
/* Bits of flits a second, after any fold. Never FW_UNLIMITED. */
uint64_t fw_link_view_rate(const struct fw_accelerator *accelerator, uint32_t link);

/* The rest is for accelerator.c, which polls the view before its service. */
void fw_link_view_link_changed(struct fw_accelerator *accelerator, struct fw_link *link);
void fw_link_view_poll(struct fw_accelerator *accelerator);
