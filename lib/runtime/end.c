/* SPDX-License-Identifier: Apache-2.0 */
/* The path of a frame between a link and its port, on the link's worker. */
#include "files/capture_writer.h"
#include "runtime/context.h"
#include "ualink/carrier/carrier.h"

static bool
lacks_crcs(const struct fw_end *end, const uint8_t *bytes, size_t length)
{
	return end->port.is_lossless && fw_carrier_lacks_crcs(bytes, length);
}

void
fw_end_capture(const struct fw_end *end, const uint8_t *bytes, size_t length, fw_time now)
{
	uint8_t whole[FW_FRAME_LARGE];

	if (lacks_crcs(end, bytes, length)) {
		length = FW_MIN(length, sizeof(whole));
		fw_carrier_add_crcs(memcpy(whole, bytes, length), length);
		bytes = whole;
	}
	for (const struct fw_link_capture *file = end->capture; file != NULL; file = file->next)
		fw_capture_writer_add_in_order(file->writer, file->origin + now, bytes, length);
}

static struct fw_frame_pool *
pool_for_copies(const struct fw_end *end)
{
	return end->common_frames ?: end->port.frames;
}

static fw_time
enter_cable(struct fw_end *end, struct fw_cable *cable, struct fw_frame *frame, fw_time departs)
{
	fw_time due;

	fw_cable_send(cable, frame, departs, pool_for_copies(end));
	due = fw_cable_due(cable);
	fw_timers_advance(&end->context->cables, end - end->context->ends, due);
	return due;
}

static void
transmit(struct fw_port *port, struct fw_frame *frame, fw_time departs)
{
	struct fw_end *end = FW_CONTAINER(port, struct fw_end, port);

	if (fw_unlikely(end->capture != NULL))
		fw_end_capture(end, frame->bytes, frame->length, end->link->node->now);
	if (fw_unlikely(end->setting.cable != FW_CABLE_CONNECTED) &&
	    !(end->link->flags & FW_CARRIER_ADMIN_DOWN)) {
		end->dead_frames++;
		fw_frame_release(frame);
	} else if (fw_unlikely(end->impairs_outgoing)) {
		enter_cable(end, &end->outgoing, frame, departs);
	} else {
		end->send(end, frame, departs);
	}
}

fw_time
fw_end_expect(struct fw_end *end, struct fw_frame *frame, fw_time departs)
{
	return enter_cable(end, &end->incoming, frame, departs);
}

/* A sender in this process has captured the frame already. */
static void
capture_arrival(const struct fw_end *end, const uint8_t *bytes, size_t length, fw_time now)
{
	if (fw_unlikely(end->capture != NULL && end->peer == NULL))
		fw_end_capture(end, bytes, length, now);
}

void
fw_end_receive(struct fw_end *end, struct fw_frame *frame, fw_time now)
{
	if (end->cabled && !lacks_crcs(end, frame->bytes, frame->length)) {
		capture_arrival(end, frame->bytes, frame->length, now);
		fw_end_expect(end, frame, now);
		return;
	}
	fw_end_receive_bytes(end, frame->bytes, frame->length, now);
	fw_frame_release(frame);
}

void
fw_end_receive_bytes(struct fw_end *end, const uint8_t *bytes, size_t length, fw_time now)
{
	struct fw_frame *copy;

	fw_context_sample(end->context, now);
	capture_arrival(end, bytes, length, now);
	if (fw_unlikely(end->setting.cable != FW_CABLE_CONNECTED)) {
		end->dead_frames++;
		return;
	}
	if (!end->cabled) {
		end->link->node->now = now;
		fw_link_receive_more(end->link, bytes, length);
		return;
	}
	copy = fw_frame_copy(pool_for_copies(end), bytes, length);
	if (copy == NULL) {
		end->incoming.frames_lost++;
		return;
	}
	/* A cable may change bits. */
	if (lacks_crcs(end, copy->bytes, copy->length))
		fw_carrier_add_crcs(copy->bytes, copy->length);
	fw_end_expect(end, copy, now);
}

static void
receive_until(struct fw_end *end, fw_time time)
{
	for (struct fw_frame *frame; (frame = fw_cable_take(&end->incoming, time)) != NULL;) {
		if (fw_likely(!end->context->crashed && end->setting.cable == FW_CABLE_CONNECTED))
			fw_link_receive(end->link, frame->bytes, frame->length);
		else
			end->dead_frames++;
		fw_frame_release(frame);
	}
}

fw_time
fw_end_empty_cables(struct fw_end *end, fw_time now)
{
	fw_time incoming_due, outgoing_due;

	receive_until(end, now);
	for (struct fw_frame *frame; (frame = fw_cable_take(&end->outgoing, now)) != NULL;)
		end->send(end, frame, now);
	incoming_due = fw_cable_due(&end->incoming);
	outgoing_due = fw_cable_due(&end->outgoing);
	return FW_MIN(incoming_due, outgoing_due);
}

static void
update_link(struct fw_end *end)
{
	const bool is_unplugged = end->setting.cable == FW_CABLE_UNPLUGGED;

	if (end->context->crashed)
		return;
	if (end->link->status.drained != end->setting.drained)
		fw_link_drain(end->link, end->setting.drained);
	if (end->link->status.halvings != end->setting.halvings)
		fw_link_fold(end->link, 1 << end->setting.halvings);
	fw_link_signal(end->link, !is_unplugged && !end->lacks_signal);
	/* A far end in this process has been unplugged too. */
	fw_link_announce_down(end->link, is_unplugged && !end->lacks_signal && end->peer == NULL);
}

void
fw_end_signal(struct fw_end *end, bool present, fw_time now)
{
	end->link->node->now = now;
	/* The loss of signal travels behind the peer's last frames. */
	if (!present)
		receive_until(end, FW_NEVER);
	end->lacks_signal = !present;
	update_link(end);
}

/* A crashed node drops frames as they leave the cable, which spares the fast path a test. */
static void
choose_path(struct fw_end *end)
{
	const struct fw_pod_node *far = &end->context->pod->nodes[end->config->nodes[!end->side]];
	const bool imperfect =
		end->incoming.delay > 0 || fw_impairment_any(&end->incoming.impairment);

	end->cabled =
		imperfect || end->context->crashed || fw_cable_due(&end->incoming) != FW_NEVER;
	end->impairs_outgoing = (imperfect || fw_cable_due(&end->outgoing) != FW_NEVER) &&
				far->kind == FW_NODE_EXTERNAL;
}

void
fw_end_refresh(struct fw_end *end)
{
	/* A node that has been replaced is freed by the control thread. */
	if (end->borrower != NULL && end->borrower != end->link) {
		fw_replay_clear(&end->borrower->replay);
		end->borrower = end->link;
	}
	choose_path(end);
	update_link(end);
}

void
fw_end_impair(struct fw_end *end, const struct fw_impairment *impairment)
{
	fw_cable_impair(&end->incoming, impairment);
	fw_cable_impair(&end->outgoing, impairment);
	choose_path(end);
}

void
fw_end_init(struct fw_end *end, struct fw_context *context, uint32_t link, uint64_t seed)
{
	const struct fw_pod_link *config = &context->pod->links[link];
	const uint32_t node = fw_context_node_index(context);

	*end = (struct fw_end){
		.config = config,
		.side = fw_link_side(config, node),
		.context = context,
		/* Locally administered, and different for each end in the pod. */
		.port = {.transmit = transmit,
			 .address = {0x02, 0xf1, node >> 8, node, link >> 8, link}},
	};
	seed = fw_subseed(~seed, 2 * link + end->side);
	fw_cable_init(&end->incoming, &config->impairment, config->delay, seed);
	fw_cable_init(&end->outgoing, &config->impairment, config->delay, fw_mix(seed));
	end->incoming.spares_headers = end->outgoing.spares_headers = config->fec;
	choose_path(end);
}

void
fw_end_use_own_frames(struct fw_end *end, struct fw_frame_pool *frames)
{
	end->common_frames = end->port.frames;
	end->port.frames = frames;
	end->borrower = end->link;
}

void
fw_end_free(struct fw_end *end)
{
	fw_cable_free(&end->incoming);
	fw_cable_free(&end->outgoing);
}
