/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The structures of libflitway, for any of the program's threads. The driver's lock covers all
 * of a node that changes once it is open.
 */
#pragma once

#include <sys/queue.h>

#include "client/driver.h"
#include "client/intervals.h"
#include "flitway.h"
#include "inc/member/member.h"

enum fw_operation {
	FW_OPERATION_READ,
	FW_OPERATION_WRITE,
	FW_OPERATION_ATOMIC,
	FW_OPERATION_FENCE,
	FW_OPERATION_GROUP,
};

/* A read, a write or an atomic. */
struct fw_transfer {
	int rank;
	uint64_t address, length;
	void *data; /* of an atomic: where its old value goes, or NULL */
	struct fw_atomic atomic;
	uint64_t issued;      /* bytes */
	uint32_t outstanding; /* transactions; one that was given up may end before they do */
	bool backward;	      /* on this accelerator's own memory: the last block goes first */
	fw_time launched_at;
};

struct flitway_request {
	struct flitway_node *node;
	struct flitway_group *group; /* FW_OPERATION_GROUP; it may be destroyed once this ends */
	struct fw_interval input, output; /* of a collective that is no primitive */
	enum fw_operation operation;
	union {
		struct fw_transfer transfer;
		struct fw_collective collective;
	};
	fw_time timeout;
	bool cancelled, ended;
	bool collected; /* and kept only while it has transactions outstanding */
	enum flitway_status status;
	char *text;			    /* of a failure; NULL if there was no room for it */
	TAILQ_ENTRY(flitway_request) owned; /* by the node, until it is freed */
	TAILQ_ENTRY(flitway_request) queued;
};

TAILQ_HEAD(fw_requests, flitway_request);

/* The transfers to one accelerator, which are issued in order. */
struct fw_peer_queue {
	struct fw_source source;
	struct flitway_node *node;
	uint16_t id;
	struct fw_requests unended;
	struct flitway_request *unissued; /* the first of those that has more to issue, or NULL */
	fw_time heard_at;		  /* of the last answer */
	fw_time due;			  /* none of them times out earlier */
	bool busy;			  /* it is among the accelerator's sources */
	LIST_ENTRY(fw_peer_queue) among_busy;
};

struct flitway_group {
	struct flitway_node *node;
	struct fw_group *members;
	int count, rank;
	bool has_engine;
	uint64_t options[FLITWAY_ROUNDING_SEED + 1];
	uint64_t unended; /* requests */
	LIST_ENTRY(flitway_group) owned;
};

struct flitway_node {
	struct fw_driver driver;
	struct fw_pod *pod;
	int rank, size;
	uint32_t node_of_rank[FW_MAX_ACCELERATORS];
	struct fw_accelerator *accelerator;
	struct fw_member *member;
	fw_time timeout;

	struct fw_requests owned;  /* oldest first */
	struct fw_requests local;  /* transfers on this accelerator's own memory */
	struct fw_requests fenced; /* an unended fence, and the accesses that came after it */
	struct fw_interval *inputs, *outputs; /* of the collectives that have not been collected */
	uint64_t unended;
	uint64_t accesses;	  /* under way: what a fence waits for */
	uint64_t failed_accesses; /* and fences, that have not been collected */

	struct fw_peer_queue queues[FW_MAX_ACCELERATORS]; /* by rank */
	LIST_HEAD(, fw_peer_queue) busy_queues;
	LIST_HEAD(, flitway_group) groups;
};

/* Sets this thread's last error, and returns `status`. */
int fw_report(enum flitway_status status, const char *format, ...) FW_PRINTF(2, 3);

/* Reports FLITWAY_INVALID for an argument that is NULL. */
int fw_report_null(const char *argument);

/* From a timeout of the interface. */
int fw_read_timeout(int64_t microseconds, fw_time *timeout);

/* Checks the arguments of an atomic, and fills it in but for `fetch`. */
int fw_read_atomic(uint64_t address, size_t bytes, enum flitway_atomic_op op, uint64_t value,
		   uint64_t compare, struct fw_atomic *atomic);

int fw_check_rank(const struct flitway_node *node, int rank);

static inline const struct fw_pod_node *
fw_config_of_rank(const struct flitway_node *node, int rank)
{
	return &node->pod->nodes[node->node_of_rank[rank]];
}

/* Sets the accelerator's time for a call on it, and has it polled in the next turn. */
static inline void
fw_touch_accelerator(struct flitway_node *node)
{
	node->accelerator->node.now = fw_embedded_now(&node->driver.embedded);
	node->driver.embedded.context->wake(node->driver.embedded.context);
}

/* Whether it keeps its order with fences. */
static inline bool
fw_request_is_access(const struct flitway_request *request)
{
	return request->operation != FW_OPERATION_GROUP ||
	       fw_collective_is_primitive(request->collective.type);
}

/* Clears *handle, if there is one, and returns `status`: for an operation that cannot start. */
int fw_request_refuse(struct flitway_request **handle, int status);

/* Without the lock. Starts a copy of `wanted`; and waits for it, if `handle` is NULL. */
int fw_request_submit(const struct flitway_request *wanted, struct flitway_request **handle);

/* Records why a request will have failed, unless it has a cause already. */
void fw_request_fail(struct flitway_request *request, enum flitway_status status,
		     const char *format, ...) FW_PRINTF(3, 4);
void fw_request_end(struct flitway_request *request);

/* Releases a request that has ended, and reports its outcome. */
int fw_request_collect(struct flitway_request *request);
void fw_request_free(struct flitway_request *request);

/* fw_driver.advance. */
bool fw_requests_advance(struct fw_driver *driver);

/*
 * Refuses a request whose buffers overlap in a way that cannot give the right result, and sets the
 * direction of a transfer that overlaps itself.
 */
int fw_check_overlap(struct flitway_request *request);

void fw_transfer_launch(struct flitway_request *request);
void fw_transfer_cancel(struct flitway_request *request);
bool fw_transfers_advance(struct flitway_node *node);

/* Counts a new request as its group's, and gives it the group's options. */
void fw_group_adopt(struct flitway_request *request);

void fw_group_release(struct flitway_group *group);
