/* SPDX-License-Identifier: Apache-2.0 */
#include "dataplane/device_traffic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include <rte_ethdev.h>

#include "base/alloc.h"
#include "dataplane/frames.h"
#include "dataplane/pipe.h"
#include "ualink/carrier.h"

/* One end's share of the device. */
struct lane {
	uint16_t channel;
	struct fw_end *end;
	struct fw_device_traffic *traffic;
	struct fw_pipe *inward, *outward; /* NULL if the end is on the device's core */
	uint64_t drops;			  /* counted on the device's core */

	struct fw_input signal; /* on the end's core */
	bool has_signal;
};

struct fw_device_traffic {
	struct fw_device *device;
	struct fw_input input;
	struct lane *lanes; /* by channel */
	struct lane *first;
	uint64_t missed, ignored;

	struct fw_output output;
	uint16_t gathered_count;
	struct rte_mbuf *gathered[FW_BURST];
	struct lane *senders[FW_BURST];
};

static int
compare_channels(const void *a, const void *b)
{
	return *(const uint16_t *)a - *(const uint16_t *)b;
}

_Static_assert(offsetof(struct lane, channel) == 0, "lanes are compared as channels");

/* The first link gets what is for no link, and can tell from it how the cables are crossed. */
static struct lane *
lane_of(const struct fw_device_traffic *traffic, uint16_t channel)
{
	struct lane *lane = bsearch(&channel, traffic->lanes, traffic->device->user_count,
				    sizeof(*lane), compare_channels);

	return lane != NULL ? lane : traffic->first;
}

static void
deliver(struct fw_device_traffic *traffic, const struct rte_mbuf *mbuf, fw_time now)
{
	uint32_t length = FW_MIN(mbuf->pkt_len, FW_FRAME_LARGE);
	const uint8_t *bytes =
		rte_pktmbuf_read(mbuf, 0, length, fw_core_scratch(traffic->input.core));
	const uint8_t *body = bytes != NULL ? fw_carrier_find(bytes, length) : NULL;
	struct fw_carrier carrier = {.channel = traffic->first->channel};
	struct fw_frame *copy;
	struct lane *lane;

	if (body == NULL) {
		traffic->ignored++;
		return;
	}
	/* The link counts a malformed frame. Here only the channel matters, if it has one. */
	fw_carrier_parse(body, bytes + length - body, &carrier);
	lane = lane_of(traffic, carrier.channel);
	if (lane->inward == NULL) {
		fw_end_receive_bytes(lane->end, bytes, length, now);
		fw_core_schedule(lane->end->station);
	} else if ((copy = fw_frame_copy(lane->end->port.frames, bytes, length)) != NULL) {
		fw_pipe_send(lane->inward, copy);
	} else {
		lane->drops++;
	}
}

/* Whether a burst may be made. Call leave() either way. */
static bool
enter(struct fw_device *device)
{
	if (!device->memif.is_used)
		return true;
	pthread_mutex_lock(&device->gate);
	return atomic_load(&device->has_signal);
}

static void
leave(struct fw_device *device)
{
	if (device->memif.is_used)
		pthread_mutex_unlock(&device->gate);
}

static bool
read_device(struct fw_input *input, fw_time now)
{
	struct fw_device_traffic *traffic = FW_CONTAINER(input, struct fw_device_traffic, input);
	struct fw_device *device = traffic->device;
	struct rte_mbuf *mbufs[FW_BURST];
	uint16_t count = enter(device) ? rte_eth_rx_burst(device->port, 0, mbufs, FW_BURST) : 0;

	leave(device);
	if (count == 0)
		return false;
	for (uint16_t i = 0; i < count; i++)
		deliver(traffic, mbufs[i], now);
	rte_pktmbuf_free_bulk(mbufs, count);
	return true;
}

/* Only an interface can wake its core. But a signal that comes back rings, too. */
static bool
park_device(struct fw_input *input)
{
	const struct fw_device *device =
		FW_CONTAINER(input, struct fw_device_traffic, input)->device;

	return device->socket >= 0 || !atomic_load(&device->has_signal);
}

static void
flush_device(struct fw_output *output)
{
	struct fw_device_traffic *traffic = FW_CONTAINER(output, struct fw_device_traffic, output);
	struct fw_device *device = traffic->device;
	uint16_t count = traffic->gathered_count;
	uint16_t sent =
		enter(device) ? rte_eth_tx_burst(device->port, 0, traffic->gathered, count) : 0;

	leave(device);
	for (uint16_t i = sent; i < count; i++) {
		traffic->senders[i]->drops++;
		rte_pktmbuf_free(traffic->gathered[i]);
	}
	traffic->gathered_count = 0;
}

static void
gather(void *receiver, struct fw_frame **frames, uint32_t count, FW_UNUSED fw_time now)
{
	struct lane *lane = receiver;
	struct fw_device_traffic *traffic = lane->traffic;

	for (uint32_t i = 0; i < count; i++) {
		if (traffic->gathered_count == FW_BURST)
			flush_device(&traffic->output);
		traffic->senders[traffic->gathered_count] = lane;
		traffic->gathered[traffic->gathered_count++] = fw_frame_to_mbuf(frames[i]);
	}
	fw_core_defer(traffic->input.core, &traffic->output);
}

static void
send_frame(struct fw_end *end, struct fw_frame *frame, fw_time departs)
{
	struct lane *lane = end->carrier;

	if (lane->outward != NULL)
		fw_pipe_send(lane->outward, frame);
	else
		gather(lane, &frame, 1, departs);
}

static bool
read_signal(struct fw_input *input, fw_time now)
{
	struct lane *lane = FW_CONTAINER(input, struct lane, signal);
	bool present = atomic_load(&lane->traffic->device->has_signal);

	if (present == lane->has_signal)
		return false;
	lane->has_signal = present;
	fw_end_signal(lane->end, present, now);
	fw_core_schedule(lane->end->station);
	return true;
}

static void
announce_signal(struct fw_device *device)
{
	for (uint32_t i = 0; i < device->user_count; i++)
		fw_input_ring(&device->traffic->lanes[i].signal);
	fw_input_ring(&device->traffic->input);
}

static void
start_lane(struct lane *lane)
{
	struct fw_core *own = fw_core_of(lane->end), *worker = lane->traffic->input.core;
	struct fw_end *end = lane->end;

	lane->has_signal = true;
	lane->signal.read = read_signal;
	fw_core_add_input(own, &lane->signal);
	if (own != worker) {
		lane->inward = fw_pipe_create_to_end(worker, end, &lane->drops);
		lane->outward = fw_pipe_create(
			&(struct fw_pipe_config){own, worker, gather, lane, &end->nic_drops});
	}
	memcpy(end->port.address, lane->traffic->device->address, FW_MAC_BYTES);
	end->carrier = lane;
	end->send = send_frame;
}

int
fw_device_traffic_start(struct fw_device *device, struct fw_fabric *fabric, struct fw_error *error)
{
	struct fw_device_traffic *traffic = fw_calloc(1, sizeof(*traffic));
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	struct lane *lanes = fw_calloc(device->user_count, sizeof(*lanes));

	*traffic = (struct fw_device_traffic){
		.device = device,
		.input = {.read = read_device, .park = park_device},
		.lanes = lanes,
		.output = {.flush = flush_device},
	};
	device->traffic = traffic;
	device->signal_changed = announce_signal;
	for (uint32_t i = 0; i < device->user_count; i++) {
		const struct fw_device_user *user = &device->users[i];

		lanes[i].channel = user->link->channel;
		lanes[i].end = fabric->ends[user->link - fabric->pod->links][user->side];
		lanes[i].traffic = traffic;
	}
	qsort(lanes, device->user_count, sizeof(*lanes), compare_channels);
	traffic->first = lane_of(traffic, device->users[0].link->channel);
	fw_core_add_input(fw_core_of(traffic->first->end), &traffic->input);
	for (uint32_t i = 0; i < device->user_count; i++)
		start_lane(&lanes[i]);
	if (device->socket < 0)
		return 0;
	event.data.u64 = fw_input_tag(&traffic->input);
	if (epoll_ctl(traffic->input.core->epoll, EPOLL_CTL_ADD, device->socket, &event) < 0)
		return fw_fail(error, "port \"%s\": cannot watch it: %s", device->name,
			       strerror(errno));
	return 0;
}

struct fw_end *
fw_device_traffic_owner(const struct fw_device *device)
{
	return device->traffic->first->end;
}

struct fw_port_counters
fw_device_traffic_counters(const struct fw_device *device)
{
	struct fw_port_counters counters = {.ignored_frames = device->traffic->ignored};

	for (uint32_t i = 0; i < device->user_count; i++)
		counters.dropped_frames += device->traffic->lanes[i].drops;
	return counters;
}

uint64_t
fw_device_traffic_missed(const struct fw_device *device)
{
	const uint64_t missed = fw_device_missed(device);

	/* The kernel's count starts anew each time that it is read. */
	device->traffic->missed =
		missed + (device->kind == &fw_interface_kind ? device->traffic->missed : 0);
	return device->traffic->missed;
}

void
fw_device_traffic_settle(struct fw_device *device)
{
	struct lane *lanes = device->traffic->lanes;

	/* Nobody knows which link a missed frame was for. */
	device->traffic->first->drops += fw_device_traffic_missed(device);
	for (uint32_t i = 0; i < device->user_count; i++)
		lanes[i].end->nic_drops += lanes[i].drops;
}

void
fw_device_traffic_free(struct fw_device *device)
{
	struct fw_device_traffic *traffic = device->traffic;

	if (traffic == NULL)
		return;
	rte_pktmbuf_free_bulk(traffic->gathered, traffic->gathered_count);
	for (uint32_t i = 0; i < device->user_count; i++) {
		fw_pipe_destroy(traffic->lanes[i].inward);
		fw_pipe_destroy(traffic->lanes[i].outward);
	}
	free(traffic->lanes);
	free(traffic);
	device->traffic = NULL;
}
