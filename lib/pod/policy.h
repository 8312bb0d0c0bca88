/* SPDX-License-Identifier: Apache-2.0 */
/* The policies by which a node shares traffic between its next hops. Any thread may read them. */
#pragma once

#include <stdbool.h>

/* Where a next hop's weight comes from. Each gives none to a port that leads only to dead links. */
enum fw_weighting {
	FW_WEIGH_PORTS,	     /* the same for each port */
	FW_WEIGH_NEIGHBOURS, /* the same for each next switch */
	FW_WEIGH_BANDWIDTH,  /* the bandwidth that is left from the port to the destination */
};

/* A row has a policy's constant, its name, its function in lb/next_hop.c, and what it needs. */
#define FW_POLICY_TABLE(X)                                                \
	X(FW_POLICY_FLOW_HASH, "flow-hash", by_flow, FW_WEIGH_PORTS)      \
	X(FW_POLICY_SPRAY, "spray", by_share, FW_WEIGH_NEIGHBOURS)        \
	X(FW_POLICY_SYMMETRIC, "symmetric", by_share, FW_WEIGH_BANDWIDTH) \
	X(FW_POLICY_GLOBAL, "global", by_congestion, FW_WEIGH_BANDWIDTH, .congestion_reports = true)

struct fw_policy_needs {
	enum fw_weighting weighting;
	bool congestion_reports; /* the switch measures its queues, and tells its neighbours */
};

#define FW_POLICY_CONSTANT(constant, ...) constant,
#define FW_POLICY_WORD(constant, word, ...) word,
#define FW_POLICY_NEEDS(constant, word, function, ...) {.weighting = __VA_ARGS__},

enum fw_policy {
	FW_POLICY_TABLE(FW_POLICY_CONSTANT) FW_POLICIES
};

static const char *const fw_policy_words[FW_POLICIES + 1] = {FW_POLICY_TABLE(FW_POLICY_WORD)};
static const struct fw_policy_needs fw_policy_needs[] = {FW_POLICY_TABLE(FW_POLICY_NEEDS)};
