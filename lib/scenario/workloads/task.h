/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One accelerator's part in one workload. A type of workload is one file, and a row in agent.c. It
 * runs on the accelerator's worker.
 */
#pragma once

#include "base/counters.h"
#include "base/histogram.h"
#include "endpoint/accelerator.h"
#include "workload/plan.h"

/* What a task counts, by the name that the report gives it. */
#define FW_TASK_COUNTERS(X)                                                              \
	X(bytes, "Bytes of payload that completed.")                                     \
	X(completed, "Transactions that completed.")                                     \
	X(failed, "Transactions that got an error status, or no answer.")                \
	X(corrupt, "Transactions with other data than was sent, or that never arrived.") \
	X(duplicated, "Transactions that were carried out twice.")                       \
	X(reordered, "Transactions overtaken by a later one to the same block.")         \
	X(skipped, "Responses in a trace, and its packets without flits.")               \
	X(verified, "Transactions checked and found right, warm-up included.")

struct fw_task_stats {
	FW_TASK_COUNTERS(FW_DECLARE_COUNTER)
	uint64_t succeeded; /* as `completed`, with the warm-up */
	uint64_t digest;    /* of a collective: a sum over its outputs */
	uint64_t by_status[FW_STATUSES];
	fw_time began_at, ended_at; /* of the measured runs; FW_NEVER and 0 until then */
	struct fw_histogram latency;
};

enum fw_task_state {
	FW_TASK_PREPARING,
	FW_TASK_PREPARED, /* a task that sends nothing stays here */
	FW_TASK_SENDING,
	FW_TASK_FINISHED,
};

/* How a request that arrives relates to a task. */
enum fw_ownership {
	FW_NOT_MINE,
	FW_LOOKS_MINE,	   /* from its sender and in its range, but with other data */
	FW_MINE_TOO_OFTEN, /* right in all else, but it has had them all */
	FW_MINE,
};

enum fw_work {
	FW_WORK_WAITS,
	FW_WORK_GOES_ON, /* at once, after a poll of the accelerator */
	FW_WORK_ENDED,
};

/* What the collective tasks of one accelerator share. */
struct fw_membership {
	struct fw_member *member; /* made by the first of them */
	uint16_t *running;	  /* by a plan's `first_alike` */
};

struct fw_flow;
struct fw_task;

enum fw_milestone {
	FW_SENDING_BEGAN,
	FW_SENDING_ENDED,
	/* Of one rank's call of a collective. One that is cancelled has no end. */
	FW_CALL_BEGAN,
	FW_CALL_SUCCEEDED,
	FW_CALL_FAILED,
};

/* Is told of every operation of the workloads, to check it. Only `sim --chaos` has one. */
struct fw_auditor {
	/* Before a request is carried out. `owner` is the task that has claimed it, or NULL. */
	void (*arrived)(struct fw_auditor *auditor, const struct fw_accelerator *target,
			const struct fw_task *owner, const struct fw_txn *request);
	void (*completed)(struct fw_auditor *auditor, const struct fw_task *task,
			  const struct fw_completion *completion);
	void (*reached)(struct fw_auditor *auditor, const struct fw_task *task,
			enum fw_milestone milestone);
};

/* All but `size` are optional. */
struct fw_task_ops {
	size_t size; /* of the type's own struct, which begins with its fw_task */
	/* Runs at set-up, so that nothing can fail later. */
	int (*create)(struct fw_task *task, struct fw_error *error);
	void (*destroy)(struct fw_task *task);
	/* Readies memory, a little at a time. Returns whether it is done. */
	bool (*prepare)(struct fw_task *task);
	/* At a sender: sets the callbacks of `source`. */
	void (*start)(struct fw_task *task);
	/* For fw_sender_start(): fills in a flow's next request. */
	void (*build)(struct fw_task *task, struct fw_txn *request, const struct fw_flow *flow,
		      uint64_t address, uint32_t length);
	/* Likewise, if it can go in runs: makes the data of a write. A read needs nothing. */
	void (*fill)(struct fw_task *task, uint8_t *data, const struct fw_flow *flow,
		     uint64_t address, uint32_t length);
	/* Likewise: checks the data of a successful response, which starts at `address`. */
	void (*inspect)(struct fw_task *task, const struct fw_completion *completion,
			uint64_t address, uint32_t length);
	/* Instead of `start` and a source: does a little of the sending, after each poll. */
	enum fw_work (*work)(struct fw_task *task);
	/* At a target: checks a request, and counts it if it is FW_MINE. */
	enum fw_ownership (*check)(struct fw_task *task, const struct fw_txn *request);
	/* Likewise for a run, from the item `from` on. Returns how many in a row are FW_MINE. */
	uint32_t (*check_run)(struct fw_task *task, const struct fw_txn *run, uint32_t from);
	bool checks_reads;
	/* At a target: a sender has gone, and may come back to start over. */
	void (*forget)(struct fw_task *task, uint32_t sender);
	/*
	 * Its accelerator has restarted. `accelerator` is the new one, with fresh memory, and the
	 * membership has no member. What `source` has outstanding is counted as failed afterwards.
	 * Without this, a task that had any outstanding sends no more.
	 */
	void (*rejoin)(struct fw_task *task);
};

struct fw_task {
	const struct fw_task_ops *ops;
	const struct fw_plan *plan;
	const struct fw_plan *plans; /* of all the pod's workloads */
	struct fw_accelerator *accelerator;
	struct fw_membership *membership;
	struct fw_auditor *auditor; /* or NULL */
	uint16_t id;		    /* the accelerator's */
	uint16_t sender, target;    /* its positions, or FW_NOT_LISTED */
	enum fw_task_state state;
	/* It has no more to send, or was told to stop. It finishes with the last answer. */
	bool exhausted;
	fw_time due; /* when it next wants to be asked for a request, or FW_NEVER */
	struct fw_source source;
	struct fw_task_stats stats;
};

extern const struct fw_task_ops fw_write_task, fw_read_task, fw_atomic_task, fw_trace_task;

static inline void
fw_task_reach(const struct fw_task *task, enum fw_milestone milestone)
{
	if (task->auditor != NULL)
		task->auditor->reached(task->auditor, task, milestone);
}

/* Counts requests that have ended alike, with `bytes` of payload each. Returns whether they
 * succeeded. */
static inline bool
fw_task_count_many(struct fw_task *task, const struct fw_completion *completion, uint32_t count,
		   uint32_t bytes, bool measured)
{
	const fw_time now = task->accelerator->node.now;
	struct fw_task_stats *stats = &task->stats;

	if (measured)
		stats->ended_at = now;
	if (fw_unlikely(completion->status != FW_STATUS_OK)) {
		stats->failed += count;
		stats->by_status[completion->status] += count;
		return false;
	}
	stats->succeeded += count;
	if (measured) {
		stats->completed += count;
		stats->bytes += (uint64_t)count * bytes;
		fw_histogram_add(&stats->latency, now - completion->issued_at, count);
	}
	return true;
}

static inline void
fw_task_audit(struct fw_task *task, const struct fw_completion *completion)
{
	if (fw_unlikely(task->auditor != NULL))
		task->auditor->completed(task->auditor, task, completion);
}

/* Audits and counts one request. */
static inline bool
fw_task_count(struct fw_task *task, const struct fw_completion *completion, uint32_t bytes,
	      bool measured)
{
	fw_task_audit(task, completion);
	return fw_task_count_many(task, completion, 1, bytes, measured);
}

void fw_task_stats_merge(struct fw_task_stats *into, const struct fw_task_stats *from);
