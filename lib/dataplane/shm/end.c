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
	/* A copy, or the peer could change a frame after it has been checked. */
	uint8_t *bytes = fw_core_scratch(input->core);
	uint32_t total = 0, length;

	while (total < FW_BURST_BYTES &&
	       (length = fw_shared_link_receive(shared->link, bytes)) > 0) {
		fw_end_receive_bytes(shared->end, bytes, length, now);
		total += FW_MAX(length, FW_BURST_BYTES / FW_BURST);
	}
	if (total > 0)
		fw_core_schedule(shared->end->context);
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

	fw_shared_link_service(shared->link);
	report_signal(shared, now);
	fw_input_notify(&shared->frames);
	return true;
}

static void
flush_frames(struct fw_output *output)
{
	struct fw_shared_end *shared = FW_CONTAINER(output, struct fw_shared_end, output);

	/* A peer that sleeps is woken once, for all the frames of a turn. */
	if (fw_shared_link_publish(shared->link))
		fw_core_postpone(shared->frames.core, &shared->wake_up);
}

static void
wake_peer(struct fw_output *output)
{
	fw_shared_link_wake(FW_CONTAINER(output, struct fw_shared_end, wake_up)->link);
}

static void
send_frame(struct fw_end *end, struct fw_frame *frame, FW_UNUSED fw_time departs)
{
	struct fw_shared_end *shared = end->carrier;

	if (fw_shared_link_send(shared->link, frame->bytes, frame->length))
		fw_core_defer(shared->frames.core, &shared->output);
	else
		end->nic_drops++;
	fw_frame_release(frame);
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
		.output = {.flush = flush_frames},
		.wake_up = {.flush = wake_peer},
		.connection_id = UINT32_MAX, /* an end starts with a signal */
	};
	fw_core_add_input(core, &shared->frames);
	fw_core_add_input(core, &shared->socket);
	events.frames_tag = fw_input_tag(&shared->frames);
	events.socket_tag = fw_input_tag(&shared->socket);
	shared->link =
		fw_shared_link_open(rendezvous, end->config->name, end->side, &events, error);
	end->carrier = shared;
	end->send = send_frame;
	return shared->link == NULL ? -1 : 0;
}
