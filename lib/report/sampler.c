/* SPDX-License-Identifier: Apache-2.0 */
/* Takes one context's samples, on its worker. */
#include "report/sampler.h"

#include <inttypes.h>
#include <stdlib.h>

#include <rte_common.h>

#include "base/alloc.h"
#include "runtime/snapshot.h"

_Static_assert(2 * FW_MAX_LINKS <= UINT16_MAX + 1, "a sample names its port in 16 bits");

/* As of its last sample. */
struct fw_sampled_port {
	uint64_t sent, received, credit_stalls;
	uint32_t queue;
	uint32_t lost;
	uint16_t number;
	bool starved;
};

static uint32_t
growth(uint64_t *last, uint64_t count)
{
	const uint64_t grown = count - *last;

	*last = count;
	return FW_MIN(grown, UINT32_MAX);
}

static struct fw_sample
read_port(struct fw_sampled_port *port, const struct fw_context *context, uint32_t index)
{
	static const struct fw_end_counters none;
	const struct fw_end_counters *past =
		context->past != NULL ? &context->past->ends[index].counters : &none;
	const struct fw_link *link = context->ends[index].link;
	const uint32_t queue = context->crashed ? 0 : fw_link_queued(link);

	return (struct fw_sample){
		.sent = growth(&port->sent, past->payload_flits + link->counters.payload_flits),
		.received = growth(&port->received,
				   past->accepted_flits + link->counters.accepted_flits),
		.queue = queue,
		.credit_stalls = growth(&port->credit_stalls,
					past->credit_stalls + link->counters.credit_stalls),
		.lost = port->lost,
		.port = port->number,
		.starved = queue > 0 && link->egress.starved,
	};
}

static void
lose(struct fw_sampled_port *port, uint64_t count)
{
	port->lost = FW_MIN(port->lost + count, UINT32_MAX);
}

/* What found no room is still in the backlog, in the order of the ports. */
static void
discard_overflow(struct fw_sampler *sampler)
{
	struct fw_fifo *backlog = &sampler->ring.backlog;
	struct fw_sampled_port *port = sampler->ports;

	sampler->losses.ring_full += backlog->count;
	for (; backlog->count > 0; fw_fifo_drop(backlog, 1)) {
		const struct fw_sample *sample = fw_fifo_at(backlog, 0);

		while (port->number != sample->port)
			port++;
		lose(port, sample->lost + UINT64_C(1));
	}
}

static void
take_round(struct fw_sampler *sampler, const struct fw_context *context, uint64_t missed)
{
	for (uint32_t index = 0; index < context->end_count; index++) {
		struct fw_sampled_port *port = &sampler->ports[index];
		struct fw_sample sample = read_port(port, context, index);
		const bool moved = (sample.sent | sample.received | sample.credit_stalls) != 0;

		if (moved || sample.lost > 0 || sample.queue != port->queue ||
		    sample.starved != port->starved) {
			sample.interval = sampler->current;
			*(struct fw_sample *)fw_mailbox_post(&sampler->ring) = sample;
			port->queue = sample.queue;
			port->starved = sample.starved;
			port->lost = 0;
		}
		if (fw_unlikely(missed > 0) && (moved || sample.queue > 0)) {
			lose(port, missed);
			sampler->losses.worker_late += missed;
		}
	}
	fw_mailbox_flush(&sampler->ring);
	discard_overflow(sampler);
	sampler->rounds++;
}

/* Whole intervals, before the one that begins at `start`, in which the context had work to do. */
static uint64_t
missed_intervals(const struct fw_sampler *sampler, fw_time start)
{
	const fw_time since = FW_MAX(sampler->probe.at, sampler->probe.context_due);

	return since < start ? (start - since) / sampler->interval : 0;
}

void
fw_sampler_catch_up(struct fw_sampler *sampler, struct fw_context *context, fw_time now)
{
	const fw_time began_at = *sampler->began_at;
	uint64_t next;
	fw_time start;

	if (now < began_at || now < sampler->probe.at)
		return;
	next = (now - began_at) / sampler->interval;
	start = began_at + next * sampler->interval;
	if (fw_likely(sampler->begun)) {
		take_round(sampler, context, missed_intervals(sampler, start));
	} else {
		/* What brought the links up is left out. */
		for (uint32_t index = 0; index < context->end_count; index++)
			read_port(&sampler->ports[index], context, index);
		sampler->begun = true;
	}
	sampler->current = next;
	sampler->probe.at = start + sampler->interval;
}

static void
look(struct fw_context_probe *probe, struct fw_context *context, fw_time now)
{
	struct fw_sampler *sampler = FW_CONTAINER(probe, struct fw_sampler, probe);

	fw_sampler_catch_up(sampler, context, now);
	if (sampler->filled != NULL && sampler->rounds >= sampler->most_rounds)
		sampler->filled(sampler, now);
}

void
fw_sampler_attach(struct fw_sampler *sampler, struct fw_context *context, fw_time interval,
		  uint32_t rounds)
{
	const uint32_t port_count = context->end_count;

	sampler->probe = (struct fw_context_probe){.look = look, .context_due = FW_NEVER};
	sampler->interval = interval;
	sampler->most_rounds = rounds;
	sampler->ports = fw_calloc(port_count, sizeof(*sampler->ports));
	for (uint32_t index = 0; index < port_count; index++) {
		const struct fw_end *end = &context->ends[index];

		sampler->ports[index].number = 2 * (end->config - context->pod->links) + end->side;
	}
	sampler->ring_slots = rte_align32pow2(rounds * port_count + 1);
	fw_mailbox_init(&sampler->ring, sizeof(struct fw_sample), sampler->ring_slots);
	context->probe = &sampler->probe;
}

void
fw_sampler_free(struct fw_sampler *sampler)
{
	fw_mailbox_free(&sampler->ring);
	free(sampler->ports);
}

int
fw_sample_losses_check(const struct fw_sample_losses *losses, struct fw_error *error)
{
	if (losses->ring_full == 0 && losses->worker_late == 0)
		return 0;
	return fw_fail(error,
		       "telemetry lost %" PRIu64 " samples to a full ring and %" PRIu64
		       " to a late worker; a longer --telemetry-interval loses fewer",
		       losses->ring_full, losses->worker_late);
}
