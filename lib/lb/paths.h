/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Source routing, by which an originator tries each of its paths to a destination, on the workers
 * of the nodes along them. A path is a number in mixed radix. Each node takes the lowest digit as
 * its place among its next hops, and passes the rest on in the hello's address.
 */
#pragma once

#include "lb/next_hop.h"

#define FW_FIRST_PATH 0

#define FW_HELLO_IS_ROUTED 8, 8
#define FW_HELLO_IS_OPTIONAL 9, 9 /* it takes no path that traffic avoids */
#define FW_HELLO_PATH 55, 10

/* The path from `node` that follows `path`; FW_FIRST_PATH after the last. */
uint64_t fw_next_path(const struct fw_pod *pod, uint32_t node, uint16_t dst, uint64_t path);

static inline bool
fw_pod_has_many_paths(const struct fw_pod *pod, uint32_t node, uint16_t dst)
{
	return fw_next_path(pod, node, dst, FW_FIRST_PATH) != FW_FIRST_PATH;
}

static inline uint64_t
fw_path_address(uint64_t path, bool is_optional)
{
	return fw_put_bits(1, FW_HELLO_IS_ROUTED) |
	       (is_optional ? fw_put_bits(1, FW_HELLO_IS_OPTIONAL) : 0) |
	       fw_put_bits(path, FW_HELLO_PATH);
}

static inline bool
fw_txn_is_source_routed(const struct fw_txn_header *header)
{
	return fw_txn_is_hello(header) && fw_get_bits(header->address, FW_HELLO_IS_ROUTED);
}

/* Takes this node's digit from a source-routed hello, and returns the port. That may be down. It is
 * FW_NO_PORT only for an optional hello. */
uint16_t fw_path_follow(const struct fw_next_hops *hops, struct fw_txn *hello);
