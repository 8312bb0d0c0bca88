/* SPDX-License-Identifier: Apache-2.0 */
/* How a node shares traffic between its next hops. */
#pragma once

enum fw_policy {
	FW_POLICY_FLOW_HASH, /* a flow keeps to one port */
	FW_POLICY_SPRAY,     /* equal shares to each next switch */
	FW_POLICY_SYMMETRIC, /* shares by the bandwidth that is left behind each port */
	FW_POLICY_GLOBAL,    /* symmetric, but around long queues, here and at the next switch */
	FW_POLICIES,
};

static const char *const fw_policy_words[FW_POLICIES + 1] = {"flow-hash", "spray", "symmetric",
							     "global"};
