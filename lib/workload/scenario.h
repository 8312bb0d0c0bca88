/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The workloads and faults of a pod file, as plain data that any thread may read. lib/config makes
 * them, and lib/scenario runs them.
 */
#pragma once

#include "pod/pod.h"

#define FW_MAX_WORKLOADS 1024

enum fw_workload_type {
	FW_WORKLOAD_WRITE,
	FW_WORKLOAD_READ,
	FW_WORKLOAD_ATOMIC,
	FW_WORKLOAD_TRACE,
	/* In the order of enum fw_collective_type. */
	FW_WORKLOAD_ALL_REDUCE,
	FW_WORKLOAD_REDUCE,
	FW_WORKLOAD_REDUCE_SCATTER,
	FW_WORKLOAD_ALL_GATHER,
	FW_WORKLOAD_BROADCAST,
	FW_WORKLOAD_ALL_TO_ALL,
	FW_WORKLOAD_BARRIER,
};

enum fw_pattern {
	FW_PATTERN_ALL_TO_ALL,
	FW_PATTERN_PAIRS,
	FW_PATTERN_RING,
	FW_PATTERN_PERMUTATION,
	FW_PATTERN_RANDOM,
};

#define FW_COUNT_OF_INPUT UINT64_MAX
#define FW_RANK_MARK "{rank}"

struct fw_pod_collective {
	enum fw_collective_type type;
	enum fw_algorithm algorithm;
	enum fw_dtype dtype; /* FW_DTYPES until the input has been looked at */
	enum fw_reduce_op op;
	enum fw_rounding rounding;
	uint32_t root;	/* a rank */
	uint64_t count; /* elements of one part; FW_COUNT_OF_INPUT likewise */
	bool in_place;
	bool has_address;     /* the file gives `address`, so the buffers must lie there */
	char *input, *output; /* for fw_rank_path(), or NULL */
};

/* Paths can be opened as they are; "-" is standard input or output. */
struct fw_pod_trace {
	char *file;
	char *output, *expect; /* or NULL */
	bool recorded;	       /* timing */
	uint32_t raw_link;     /* or FW_NONE */
	uint32_t from, to;     /* the nodes that carry ordinary packets; `to` may be FW_NONE */
};

struct fw_pod_workload {
	char name[FW_MAX_NAME + 1];
	enum fw_workload_type type;
	struct fw_index_list from, to; /* accelerators, each at most once; `from` has no external */
	fw_time start;		       /* from when the links are up, or when `after` has ended */
	uint32_t after;		       /* a workload, or FW_NONE; never a cycle */
	uint8_t vc;
	uint64_t repeat; /* measured runs, at least one */
	uint64_t warmup; /* runs before those */
	fw_time timeout; /* of one transaction */
	uint32_t window; /* requests outstanding per sender, or FW_UNLIMITED */
	uint64_t address;

	/* write and read */
	enum fw_pattern pattern;
	uint64_t bytes; /* per sender and run, or FW_UNLIMITED */
	uint32_t size;	/* 1 to 256 */
	uint32_t burst; /* or zero, to leave it to the links' rate */
	uint64_t span;	/* within every target's memory, with a stride or more for each sender */

	/* atomic */
	enum fw_atomic_op op;
	uint32_t width; /* 8, 16, 32 or 64; `address` is aligned to it */
	uint64_t value, compare;
	uint64_t count; /* per sender, target and run, or FW_UNLIMITED */

	/* Only its file tells who takes part, so `from` and `to` hold all who can. */
	struct fw_pod_trace trace;

	/* Its members are `from`, in rank order, and `to` is empty. */
	struct fw_pod_collective collective;
};

enum fw_action {
	FW_ACTION_CRASH, /* of a node */
	FW_ACTION_DOWN,	 /* of a link, as are the next two */
	FW_ACTION_SILENCE,
	FW_ACTION_UP,
	FW_ACTION_DRAIN,   /* of a link or a node */
	FW_ACTION_RESTORE, /* likewise; it also ends a stall */
	FW_ACTION_FOLD,	   /* of a link, as is the next */
	FW_ACTION_IMPAIR,
	FW_ACTION_RESTART, /* of a node, as is the next */
	FW_ACTION_STALL,
	FW_ACTION_REKEY, /* of a vpod */
};

struct fw_pod_fault {
	fw_time at; /* from when the links are up */
	enum fw_action action;
	uint32_t node, link, vpod;	  /* all but one are FW_NONE */
	uint32_t factor;		  /* fold: the link's rate is divided by 1, 2 or 4 */
	struct fw_impairment impairment;  /* impair: replaces the link's */
	char *key_file, *switch_key_file; /* rekey: in place of the vpod's, or NULL */
};

#define FW_NO_FAULT ((struct fw_pod_fault){.node = FW_NONE, .link = FW_NONE, .vpod = FW_NONE})

struct fw_scenario {
	struct fw_pod_workload *workloads;
	uint32_t workload_count;
	struct fw_pod_fault *faults; /* in order of time */
	uint32_t fault_count;
};

/* Puts it after those of its time or earlier. Free `faults`. */
void fw_scenario_add_fault(struct fw_scenario *scenario, struct fw_pod_fault fault);

/* `pattern` with the rank in place of each FW_RANK_MARK. To be freed. */
char *fw_rank_path(const char *pattern, uint32_t rank);

/* Of a collective: the bytes of one rank's input, of its output, and of the larger. */
uint64_t fw_workload_input_bytes(const struct fw_pod_workload *workload);
uint64_t fw_workload_output_bytes(const struct fw_pod_workload *workload);
uint64_t fw_workload_buffer_bytes(const struct fw_pod_workload *workload);

static inline bool
fw_fault_kills_link(const struct fw_pod_fault *fault)
{
	return fault->action == FW_ACTION_DOWN || fault->action == FW_ACTION_SILENCE;
}

static inline bool
fw_fault_repairs(const struct fw_pod_fault *fault)
{
	return fault->action == FW_ACTION_UP || fault->action == FW_ACTION_RESTART;
}

/* Transactions start this far apart, so none crosses a block. `address` is a multiple of it. */
static inline uint32_t
fw_workload_stride(const struct fw_pod_workload *workload)
{
	return workload->size <= 1 ? 1 : 1U << (32 - __builtin_clz(workload->size - 1));
}

static inline bool
fw_workload_is_collective(const struct fw_pod_workload *workload)
{
	return workload->type >= FW_WORKLOAD_ALL_REDUCE && workload->type <= FW_WORKLOAD_BARRIER;
}

/* Whether a collective's type and count are known, which its input files may have to tell. */
static inline bool
fw_workload_is_settled(const struct fw_pod_workload *workload)
{
	return workload->collective.dtype != FW_DTYPES &&
	       workload->collective.count != FW_COUNT_OF_INPUT;
}

/* These two are about a rank of a collective. */
static inline bool
fw_workload_has_input(const struct fw_pod_workload *workload, uint32_t rank)
{
	return workload->type != FW_WORKLOAD_BROADCAST || rank == workload->collective.root;
}

static inline bool
fw_workload_has_output(const struct fw_pod_workload *workload, uint32_t rank)
{
	return workload->type != FW_WORKLOAD_REDUCE || rank == workload->collective.root;
}

/* Whether it goes on until the run is stopped. */
static inline bool
fw_workload_is_endless(const struct fw_pod_workload *workload)
{
	if (fw_workload_is_collective(workload) || workload->type == FW_WORKLOAD_TRACE)
		return false;
	return (workload->type == FW_WORKLOAD_ATOMIC ? workload->count : workload->bytes) ==
	       FW_UNLIMITED;
}
