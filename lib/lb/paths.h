/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Source routing, by which an originator tries each of its paths to a destination. A path is a
 * number in mixed radix. Each node takes the lowest digit as its place among its next hops, and
 * passes the rest on in the hello's address.
 */
#pragma once

#include "pod/pod.h"
#include "ualink/txn.h"

#define FW_FIRST_PATH 0

#define FW_HELLO_IS_ROUTED 8, 8
#define FW_HELLO_PATH 55, 9

/* The path from `node` that follows `path`; FW_FIRST_PATH after the last. */
uint64_t fw_next_path(const struct fw_pod *pod, uint32_t node, uint16_t dst, uint64_t path);

static inline bool
fw_pod_has_many_paths(const struct fw_pod *pod, uint32_t node, uint16_t dst)
{
	return fw_next_path(pod, node, dst, FW_FIRST_PATH) != FW_FIRST_PATH;
}

static inline uint64_t
fw_path_address(uint64_t path)
{
	return fw_put_bits(1, FW_HELLO_IS_ROUTED) | fw_put_bits(path, FW_HELLO_PATH);
}

static inline bool
fw_txn_is_source_routed(const struct fw_txn_header *header)
{
	return fw_txn_is_hello(header) && fw_get_bits(header->address, FW_HELLO_IS_ROUTED);
}

/* Takes one node's digit from a source-routed hello. The node has `choices` next hops. */
static inline uint32_t
fw_path_take_place(struct fw_txn *hello, uint32_t choices)
{
	const uint64_t path = fw_get_bits(hello->header.address, FW_HELLO_PATH);

	hello->header.address = fw_path_address(path / choices);
	hello->short_field = 0;
	return path % choices;
}
