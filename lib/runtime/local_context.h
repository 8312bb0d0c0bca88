/* SPDX-License-Identifier: Apache-2.0 */
/* The inside of a context, for the rest of lib/fabric. */
#pragma once

#include "base/mailbox.h"
#include "runtime/link_capture.h"
#include "runtime/runtime.h"
#include "scenario/workloads/agent.h"
#include "switch/switch.h"

enum fw_order_kind {
	FW_ORDER_PREPARE,      /* workload `value` */
	FW_ORDER_START,	       /* workload `value` */
	FW_ORDER_STOP,	       /* every workload */
	FW_ORDER_FORGET,       /* the accelerator with ID `value` */
	FW_ORDER_NOTICE,       /* send `value` by `port` */
	FW_ORDER_DISREGARD,    /* `port`, when settling: its peer is leaving */
	FW_ORDER_REPORT_QUIET, /* once, when it is */
	FW_ORDER_CRASH,
	FW_ORDER_REVIVE, /* a restart that keeps the node */
	FW_ORDER_STALL,
	FW_ORDER_END_STALL,
	FW_ORDER_GIVE_UP,    /* every workload, where it is */
	FW_ORDER_LINK_FAULT, /* the enum fw_action `value`, at `port` */
	FW_ORDER_FOLD,	     /* `port`, by the factor `value` */
	FW_ORDER_IMPAIR,     /* `port` */
	FW_ORDER_CALL,
};

struct fw_local_context;

/* Work for a context's thread. Whoever posts it keeps it alive until `run` has been called. */
struct fw_context_task {
	void (*run)(struct fw_context_task *task, struct fw_local_context *context);
};

/* Looks at a context before its first poll or frame from `at` on. It never has one woken. */
struct fw_context_probe {
	void (*look)(struct fw_context_probe *probe, struct fw_local_context *context, fw_time now);
	fw_time at;
	fw_time context_due; /* what the last poll returned */
};

struct fw_order {
	uint16_t kind;
	uint16_t port;
	uint32_t value;
	union {
		struct fw_context_task *task;
		struct fw_impairment impairment;
	};
};

struct fw_local_end {
	struct fw_end end;
	struct fw_link *link;
	uint32_t number;       /* among its context's ends */
	bool cabled;	       /* frames pass `incoming`; otherwise they go straight to the link */
	bool impairs_outgoing; /* an external peer has no cable of ours at its end */
	bool disregarded;
	bool dead;		      /* by a fault: no frame passes, either way */
	bool unplugged, lacks_signal; /* by a fault, and as the runtime says */
	bool drained;
	uint8_t halvings;
	struct fw_link_capture *capture; /* or NULL */
	uint64_t dead_frames;		 /* dropped while `dead`, or by a crashed context */
	struct fw_cable incoming, outgoing;
};

struct fw_stall {
	const struct fw_node_ops *healthy_ops; /* NULL unless the node is stalled */
	struct fw_node_ops ops;
	struct fw_txn_list held, stale; /* to be served, and dropped, when it ends */
};

/* A restart replaces `node`, `accelerator` and each end's `link`, on the context's thread. */
struct fw_local_context {
	struct fw_context context;
	struct fw_runtime *runtime;
	struct fw_node *node;
	struct fw_accelerator *accelerator; /* NULL in a switch, as is `agent` */
	struct fw_agent *agent;
	struct fw_local_end *ends;
	struct fw_injector *injectors;	/* of raw traces; or NULL */
	struct fw_context_probe *probe; /* or NULL */
	struct fw_timers cables;	/* by end */
	struct fw_event_sink sink;
	struct fw_waker waker;
	bool reports_quiet;
	bool crashed; /* it only takes orders, and drops what arrives */
	struct fw_stall stall;
	struct fw_mailbox orders; /* from the director */
	struct fw_mailbox events; /* to it */
	uint64_t events_dropped;  /* while it took none */
};

static inline struct fw_local_context *
fw_local_context(struct fw_context *context)
{
	return FW_CONTAINER(context, struct fw_local_context, context);
}

static inline struct fw_local_end *
fw_local_end(struct fw_end *end)
{
	return FW_CONTAINER(end, struct fw_local_end, end);
}

/* A context with room for its ends. The caller adds those, and then its node. */
struct fw_local_context *fw_context_create(struct fw_runtime *runtime, uint32_t node,
					   unsigned int core);
struct fw_end *fw_context_add_end(struct fw_local_context *context, uint32_t link,
				  const struct fw_runtime_options *options);
void fw_context_set_node(struct fw_local_context *context, struct fw_node *node);

/* Frees all but its node. */
void fw_context_destroy(struct fw_local_context *context);

/* context_faults.c, on the context's thread. */
void fw_context_crash(struct fw_local_context *context);
void fw_context_revive(struct fw_local_context *context);
void fw_context_restart(struct fw_local_context *context, struct fw_node *node);
void fw_context_stall(struct fw_local_context *context);
void fw_context_end_stall(struct fw_local_context *context);
void fw_end_suffer(struct fw_local_end *local, enum fw_action action);
void fw_end_impair(struct fw_local_end *local, const struct fw_impairment *impairment);
/* Tells the link of its end's signal, drain and fold. */
void fw_end_show_condition(struct fw_local_end *local);
/* Sets `cabled` and `impairs_outgoing`, after a change to the cables. */
void fw_end_choose_way(struct fw_local_end *local);

static inline bool
fw_context_is_halted(const struct fw_local_context *context)
{
	return context->crashed || context->stall.healthy_ops != NULL;
}

/* On the control thread. The context sees it when the director has flushed its orders. */
static inline void
fw_context_post(struct fw_context *context, struct fw_order order)
{
	*(struct fw_order *)fw_mailbox_post(&fw_local_context(context)->orders) = order;
}

static inline void
fw_context_order(struct fw_context *context, enum fw_order_kind kind, uint16_t port, uint32_t value)
{
	fw_context_post(context, (struct fw_order){.kind = kind, .port = port, .value = value});
}

/* It is run after the orders before it, also by a context that has crashed. */
static inline void
fw_context_call(struct fw_context *context, struct fw_context_task *task)
{
	fw_context_post(context, (struct fw_order){.kind = FW_ORDER_CALL, .task = task});
}

static inline void
fw_end_order(const struct fw_end *end, enum fw_order_kind kind, uint32_t value)
{
	fw_context_order(end->context, kind, end->link->ports[end->side], value);
}
