/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a shared-memory link an input and an output of a poll loop, on the end's worker. */
#include "dataplane/shm/end.h"

static void
report_signal(struct fw_shared_end *shared, fw_time now)
{
	uint32_t connection_id = fw_shared_link_connection_id(shared->link);

	if (fw_likely(connection_id == shared->connection_id))
		return;
	if (shared->connection_id != 0)
		fw_end_signal(shared->end, false, now);
	if (connection_id != 0)
		fw_end_signal(shared->end, true, now);
	shared->connection_id = connection_id;
	fw_core_schedule(shared->end->context);
}

static bool
read_frames(struct fw_input *input, fw_time now)
{
	struct fw_shared_end *shared = FW_CONTAINER(input, struct fw_shared_end, frames);
	const uint8_t *bytes;
	uint32_t total = 0, length;

	while (total < FW_BURST_BYTES && (length = fw_shared_link_peek(shared->link, &bytes)) > 0) {
		fw_end_receive_bytes(shared->end, bytes, length, now);
		fw_shared_link_take(shared->link);
		total += FW_MAX(length, FW_BURST_BYTES / FW_BURST);
	}
	if (total > 0)
		fw_core_end_burst(shared->end);
	input->core->has_backlog |= total >= FW_BURST_BYTES;
	report_signal(shared, now);
	return total > 0;
}

static bool
park_frames(struct fw_input *input)
{
	if (!fw_shared_link_wait(FW_CONTAINER(input, struct fw_shared_end, frames)->link))
		fw_input_notify(input);
	return true;
}

static bool
read_socket(struct fw_input *input, fw_time now)
{
	struct fw_shared_end *shared = FW_CONTAINER(input, struct fw_shared_end, socket);

	if (!fw_shared_link_service(shared->link)) {
		shared->end->link->node->now = now;
		fw_link_report(
			shared->end->link, FW_EVENT_MISWIRED, 0, "%s",
			"the far end runs another version of flitway; use the same in both processes");
		fw_core_schedule(shared->end->context);
	}
	report_signal(shared, now);
	fw_input_notify(&shared->frames);
	return true;
}

static void
wake_peer(struct fw_output *output)
{
	struct fw_shared_end *shared = FW_CONTAINER(output, struct fw_shared_end, wake_up);

	fw_shared_link_wake(shared->link);
	/* An answer will come, and a parked input would give it only at the next epoll_wait(). */
	if (fw_input_unpark(&shared->frames))
		fw_shared_link_cancel_wait(shared->link);
}

static void
flush_burst(struct fw_output *output)
{
	struct fw_shared_end *shared = FW_CONTAINER(output, struct fw_shared_end, burst);

	fw_shared_link_flush(shared->link);
	/* A peer that sleeps is woken once, for all the frames of a turn. */
	fw_core_postpone(shared->frames.core, &shared->wake_up);
}

static void
send_frame(struct fw_end *end, struct fw_frame *frame, FW_UNUSED fw_time departs)
{
	struct fw_shared_end *shared = end->carrier;

	if (fw_shared_link_send(shared->link, frame))
		fw_core_defer(shared->frames.core, &shared->burst);
	else
		end->nic_drops++;
}

int
fw_shared_end_open(struct fw_shared_end *shared, struct fw_end *end,
		   const struct fw_rendezvous *rendezvous, struct fw_error *error)
{
	struct fw_core *core = fw_core_of(end);
	struct fw_shared_events events = {.epoll = core->epoll};

	*shared = (struct fw_shared_end){
		.end = end,
		.frames = {.read = read_frames, .park = park_frames},
		.socket = {.read = read_socket},
		.burst = {.flush = flush_burst},
		.wake_up = {.flush = wake_peer},
		.connection_id = UINT32_MAX, /* an end starts with a signal */
	};
	fw_core_add_input(core, &shared->frames);
	fw_core_add_input(core, &shared->socket);
	events.frames_tag = fw_input_tag(&shared->frames);
	events.socket_tag = fw_input_tag(&shared->socket);
	shared->link = fw_shared_link_open(rendezvous, end->config->name, end->side, &events,
					   end->port.frames, error);
	if (shared->link == NULL)
		return -1;
	fw_end_use_own_frames(end, fw_shared_link_frames(shared->link));
	end->port.is_lossless = end->port.is_read_in_place = true;
	end->carrier = shared;
	end->send = send_frame;
	return 0;
}
