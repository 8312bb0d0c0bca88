/* SPDX-License-Identifier: Apache-2.0 */
/* Names the operations on a group of accelerators, for any thread. */
#pragma once

#include "reduce/reduce.h"

/* Numbered as on the wire. */
enum fw_collective_type {
	/* Every member calls these, in the same order. */
	FW_ALL_REDUCE,
	FW_REDUCE,
	FW_REDUCE_SCATTER,
	FW_ALL_GATHER,
	FW_BROADCAST,
	FW_ALL_TO_ALL,
	FW_BARRIER,
	/* Primitives: one member acts on the memory of all, at one address. They need an engine. */
	FW_READ_REDUCE,
	FW_MULTICAST_WRITE,
	FW_MULTICAST_ATOMIC,
	FW_COLLECTIVE_TYPES,
};

enum fw_algorithm {
	FW_ALGORITHM_SWITCH, /* or the ring, for a group that no engine serves */
	FW_ALGORITHM_RING,
};

/* The most bytes of input, or of output, at one member. */
#define FW_MAX_COLLECTIVE_BYTES (UINT64_C(8) << 30)

/* A switch's `collectives` stage. */
struct fw_engine_limits {
	uint32_t groups; /* collectives that run at once; zero if the switch has no engine */
	uint64_t memory; /* bytes of buffers for them all */
};

#define FW_DEFAULT_ENGINE_GROUPS 64
#define FW_DEFAULT_ENGINE_MEMORY (UINT64_C(64) << 20)

static inline bool
fw_collective_reduces(enum fw_collective_type type)
{
	return type <= FW_REDUCE_SCATTER || type == FW_READ_REDUCE;
}

static inline bool
fw_collective_is_primitive(enum fw_collective_type type)
{
	return type >= FW_READ_REDUCE;
}

/* How many times `count` elements a member's input holds, and its output. */
static inline uint32_t
fw_collective_input_parts(enum fw_collective_type type, uint32_t ranks)
{
	return type == FW_REDUCE_SCATTER || type == FW_ALL_TO_ALL ? ranks : 1;
}

static inline uint32_t
fw_collective_output_parts(enum fw_collective_type type, uint32_t ranks)
{
	return type == FW_ALL_GATHER || type == FW_ALL_TO_ALL ? ranks : 1;
}
