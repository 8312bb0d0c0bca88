/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A node context is what a worker polls: an accelerator, or one core of a switch, with its link
 * ends. After set-up, that worker makes all calls on it, with a time that never goes back. Other
 * threads reach it only by fw_context_call(), and it answers with events.
 */
#pragma once

#include "base/mailbox.h"
#include "endpoint/accelerator.h"
#include "runtime/end.h"
#include "switch/switch.h"

/* A remote procedure call: `run` is called on a context's worker, between two polls. */
struct fw_rpc {
	void (*run)(struct fw_context *context, const struct fw_rpc *rpc);
	struct fw_end *end; /* of the context, if the call is about one */
	union {
		uint32_t value;
		void *argument;
		struct fw_link_setting setting;
		struct fw_impairment impairment;
	};
};

/* Work that is added to a context. Each is optional, and the first two return when they are due. */
struct fw_context_hooks {
	fw_time (*before_node)(struct fw_context *context, fw_time now);
	fw_time (*after_node)(struct fw_context *context, fw_time now);
	void (*restarted)(struct fw_context *context); /* while the old node still exists */
};

/* Looks at a context before its first poll or frame from `at` on. It never has one woken. */
struct fw_context_probe {
	void (*look)(struct fw_context_probe *probe, struct fw_context *context, fw_time now);
	fw_time at;
	fw_time context_due; /* what the last poll returned */
};

struct fw_stall {
	const struct fw_node_ops *healthy_ops; /* NULL unless the node is stalled */
	struct fw_node_ops ops;
	struct fw_txn_list held, stale; /* to be served, and dropped, when it ends */
};

struct fw_context {
	const struct fw_pod *pod;
	const struct fw_pod_node *config;
	unsigned int core; /* which of the node's cores this is */
	struct fw_end *ends;
	uint32_t end_count;

	/* Set by the driver. Any thread may call `wake`, to have the context polled soon. */
	void (*wake)(struct fw_context *context);
	void *runner;
	uint32_t worker;

	/* A restart replaces these. */
	struct fw_node *node;
	struct fw_accelerator *accelerator; /* NULL in a switch */
	struct fw_context_snapshot *past;   /* as of the last restart; or NULL */

	struct fw_context_hooks *hooks; /* or NULL */
	struct fw_context_probe *probe; /* or NULL */
	struct fw_timers cables;	/* by end */
	struct fw_event_sink sink;
	struct fw_waker waker;
	struct fw_stall stall;
	bool crashed;	     /* it only runs calls, and drops what arrives */
	bool reports_quiet;  /* once, when nothing is left to send or to be acknowledged */
	bool awaits_answers; /* to its connection handshakes, too */

	struct fw_waker *control; /* wakes the control thread */
	struct fw_mailbox events; /* to that thread */
	uint64_t events_dropped;  /* while it took none */
	_Atomic uint64_t calls_run;
	struct fw_mailbox calls;
	uint64_t calls_posted;
};

/* It has its ends, but no node yet. */
struct fw_context *fw_context_create(const struct fw_pod *pod, uint32_t node, unsigned int core,
				     uint64_t seed, struct fw_waker *control);

/* Frees all but its node. */
void fw_context_destroy(struct fw_context *context);

void fw_context_set_node(struct fw_context *context, struct fw_node *node);

/*
 * Does the context's work, and returns when it next has some: FW_NEVER, or `now` or earlier if it
 * has more at once. Poll it at first, after frames or a change of signal, after `wake`, and when
 * that time comes; more often does no harm.
 */
fw_time fw_context_poll(struct fw_context *context, fw_time now);

/*
 * For the holder of the runtime's lock. Calls run in order, also in a node that has crashed, after
 * the next fw_context_flush(). Returns a ticket for fw_context_has_run().
 */
static inline uint64_t
fw_context_call(struct fw_context *context, struct fw_rpc rpc)
{
	*(struct fw_rpc *)fw_mailbox_post(&context->calls) = rpc;
	return ++context->calls_posted;
}

/* For the same thread. Returns whether some calls still wait for room. */
bool fw_context_flush(struct fw_context *context);

/* For any thread. The acquire pairs with the release in fw_context_poll(). */
static inline bool
fw_context_has_run(const struct fw_context *context, uint64_t ticket)
{
	return atomic_load_explicit(&context->calls_run, memory_order_acquire) >= ticket;
}

static inline uint32_t
fw_context_node_index(const struct fw_context *context)
{
	return context->config - context->pod->nodes;
}

static inline bool
fw_context_is_halted(const struct fw_context *context)
{
	return context->crashed || context->stall.healthy_ops != NULL;
}

/* NULL in an accelerator. */
static inline struct fw_switch_core *
fw_context_switch_core(const struct fw_context *context)
{
	return context->accelerator != NULL
		       ? NULL
		       : FW_CONTAINER(context->node, struct fw_switch_core, node);
}

/* NULL unless this is the switch core that runs an engine. */
static inline struct fw_engine *
fw_context_engine(const struct fw_context *context)
{
	return context->accelerator != NULL || context->core != FW_ENGINE_CORE
		       ? NULL
		       : fw_context_switch_core(context)->owner->engine;
}

static inline struct fw_next_hops *
fw_context_next_hops(const struct fw_context *context)
{
	return context->accelerator != NULL ? &context->accelerator->next_hops
					    : &fw_context_switch_core(context)->next_hops;
}

FW_INLINE void
fw_context_sample(struct fw_context *context, fw_time now)
{
	if (fw_unlikely(context->probe != NULL && now >= context->probe->at))
		context->probe->look(context->probe, context, now);
}
