/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Samples the ports of one context, on its worker, into a ring.
 *
 * It sets no timer. A context changes only when it is polled or given a frame, so what the sampler
 * sees just before the first of these in a later interval is what the context held when the last
 * one ended. Sleepers sleep on, and `sim` takes the same steps with it as without.
 */
#pragma once

#include "runtime/runtime.h"

/* A port in one interval. One without a sample moved nothing, and kept `queue` and `starved`. */
struct fw_sample {
	uint64_t interval;	 /* its number, from the run's time zero */
	uint32_t sent, received; /* payload flits */
	uint32_t queue;		 /* transactions that wait to leave, at its end */
	uint32_t credit_stalls;	 /* that began in it */
	uint32_t lost;		 /* samples of this port, since the one before */
	uint16_t port;		 /* 2 * link + side */
	bool starved;		 /* at its end, a transaction waits for a credit */
};

struct fw_sample_losses {
	uint64_t ring_full;
	uint64_t worker_late; /* whole intervals of a busy port in which its worker did not come */
};

struct fw_sampler {
	struct fw_context_probe probe;
	const _Atomic fw_time *began_at; /* of the run */
	fw_time interval;
	uint64_t current; /* the interval in which the context last did anything */
	bool begun;
	struct fw_sampled_port *ports; /* by end */
	struct fw_sample_losses losses;
	/* Optional: called after every `most_rounds`, for an owner on this thread to collect. */
	void (*filled)(struct fw_sampler *sampler, fw_time now);
	void *owner;
	uint32_t rounds, most_rounds; /* since the last call; each adds at most a sample a port */
	uint32_t ring_slots;
	struct fw_mailbox ring; /* of struct fw_sample. One other thread may take from it */
};

/* Before the context first runs. `sampler` has only its `began_at`; its ring holds `rounds` or
 * more. */
void fw_sampler_attach(struct fw_sampler *sampler, struct fw_context *context, fw_time interval,
		       uint32_t rounds);

/* Once the context will never run again. It need not exist any more. */
void fw_sampler_free(struct fw_sampler *sampler);

/* On the context's thread, or once that has stopped: samples an interval that ended by `now`. */
void fw_sampler_catch_up(struct fw_sampler *sampler, struct fw_context *context, fw_time now);

/* Fails, with their numbers and what to do about it, if any samples were lost. */
int fw_sample_losses_check(const struct fw_sample_losses *losses, struct fw_error *error);
