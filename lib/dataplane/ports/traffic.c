/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Each core with a link on the device has a share of it, and while they last a pair of its queues.
 * A frame that comes to the wrong core goes on through a pipe, as does one from a core that has no
 * queue. So nothing depends on the device steering frames as it was asked to.
 */
#include "dataplane/ports/traffic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include <rte_ethdev.h>

#include "base/alloc.h"
#include "dataplane/eal/frames.h"
#include "dataplane/workers/pipe.h"
#include "ualink/carrier/carrier.h"

/* Few, since some drivers copy them all. Vector drivers give none if asked for fewer. */
#define JUMBO_BURST 8

/* One link's end. */
struct lane {
	uint16_t channel;
	struct fw_end *end;
	struct share *share;
	struct share *sender;	 /* whose queue its frames leave by */
	struct fw_pipe *outward; /* to that one, if it is another */
	_Atomic uint64_t drops;

	struct fw_input signal;
	bool has_signal;
};

/* One core's part. Those below the device's `queue_count` have the queues of their number. */
struct share {
	struct fw_device_traffic *traffic;
	struct fw_core *core;
	uint16_t number;
	uint8_t address[FW_MAC_BYTES];

	struct fw_input input;
	uint16_t received_count, next_received;
	struct rte_mbuf *received[FW_BURST];
	struct fw_pipe **inward; /* to the other shares */
	uint64_t pipe_drops;
	_Atomic uint64_t shown_pipe_drops, ignored;

	struct fw_output output;
	uint16_t gathered_count;
	struct rte_mbuf *gathered[FW_BURST];
	struct lane *senders[FW_BURST];
} FW_ALIGNED;

struct fw_device_traffic {
	struct fw_device *device;
	struct lane *lanes; /* by channel */
	struct lane *first;
	struct share *shares;
	uint32_t share_count;
};

static void
count_one(_Atomic uint64_t *counter)
{
	atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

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

/* NULL if the frame is of another protocol. */
static struct lane *
lane_for_frame(const struct fw_device_traffic *traffic, const uint8_t *bytes, uint32_t length)
{
	const uint8_t *body = bytes != NULL ? fw_carrier_find(bytes, length) : NULL;
	struct fw_carrier carrier = {.channel = traffic->first->channel};

	if (body == NULL)
		return NULL;
	/* The link counts a malformed frame. Here only the channel matters, if it has one. */
	fw_carrier_parse(body, bytes + length - body, &carrier);
	return lane_of(traffic, carrier.channel);
}

static void
deliver(struct share *share, const struct rte_mbuf *mbuf, fw_time now)
{
	const uint32_t length = FW_MIN(mbuf->pkt_len, FW_FRAME_LARGE);
	const uint8_t *bytes = rte_pktmbuf_read(mbuf, 0, length, fw_core_scratch(share->core));
	struct lane *lane = lane_for_frame(share->traffic, bytes, length);
	struct fw_frame *copy;

	if (lane == NULL) {
		count_one(&share->ignored);
	} else if (lane->share == share) {
		fw_end_receive_bytes(lane->end, bytes, length, now);
		fw_core_schedule(lane->end->context);
	} else if ((copy = fw_frame_copy(lane->end->port.frames, bytes, length)) != NULL) {
		fw_pipe_send(share->inward[lane->share->number], copy);
	} else {
		count_one(&lane->drops);
	}
}

static void
deliver_passed_on(void *traffic, struct fw_frame **frames, uint32_t count, fw_time now)
{
	for (uint32_t i = 0; i < count; i++) {
		struct fw_end *end =
			lane_for_frame(traffic, frames[i]->bytes, frames[i]->length)->end;

		fw_end_receive(end, frames[i], now);
		fw_core_schedule(end->context);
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

static void
receive(struct share *share)
{
	struct fw_device *device = share->traffic->device;
	const uint16_t most = device->mtu > RTE_ETHER_MTU ? JUMBO_BURST : FW_BURST;

	share->next_received = 0;
	share->received_count =
		enter(device) ? rte_eth_rx_burst(device->port, share->number, share->received, most)
			      : 0;
	leave(device);
	atomic_store_explicit(&share->shown_pipe_drops, share->pipe_drops, memory_order_relaxed);
}

static bool
read_queue(struct fw_input *input, fw_time now)
{
	struct share *share = FW_CONTAINER(input, struct share, input);
	uint32_t total = 0;

	if (share->next_received == share->received_count)
		receive(share);
	while (share->next_received < share->received_count && total < FW_BURST_BYTES) {
		struct rte_mbuf *mbuf = share->received[share->next_received++];

		total += FW_MAX(mbuf->pkt_len, 1);
		deliver(share, mbuf, now);
		rte_pktmbuf_free(mbuf);
	}
	share->core->has_backlog |= total >= FW_BURST_BYTES;
	return total > 0;
}

/* Only an interface can wake its core. But a signal that comes back rings, too. */
static bool
park_queue(struct fw_input *input)
{
	const struct share *share = FW_CONTAINER(input, struct share, input);
	const struct fw_device *device = share->traffic->device;

	return share->next_received == share->received_count &&
	       (device->socket >= 0 || !atomic_load(&device->has_signal));
}

static void
flush_queue(struct fw_output *output)
{
	struct share *share = FW_CONTAINER(output, struct share, output);
	struct fw_device *device = share->traffic->device;
	const uint16_t count = share->gathered_count;
	const uint16_t sent = enter(device) ? rte_eth_tx_burst(device->port, share->number,
							       share->gathered, count)
					    : 0;

	leave(device);
	for (uint16_t i = sent; i < count; i++) {
		count_one(&share->senders[i]->drops);
		rte_pktmbuf_free(share->gathered[i]);
	}
	share->gathered_count = 0;
}

static void
gather(void *receiver, struct fw_frame **frames, uint32_t count, FW_UNUSED fw_time now)
{
	struct lane *lane = receiver;
	struct share *share = lane->sender;

	for (uint32_t i = 0; i < count; i++) {
		if (share->gathered_count == FW_BURST)
			flush_queue(&share->output);
		share->senders[share->gathered_count] = lane;
		share->gathered[share->gathered_count++] = fw_frame_to_mbuf(frames[i]);
	}
	(share->traffic->device->socket >= 0 ? fw_core_postpone : fw_core_defer)(share->core,
										 &share->output);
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
	bool present = atomic_load(&lane->share->traffic->device->has_signal);

	if (present == lane->has_signal)
		return false;
	lane->has_signal = present;
	fw_end_signal(lane->end, present, now);
	fw_core_schedule(lane->end->context);
	return true;
}

static void
announce_signal(struct fw_device *device)
{
	for (uint32_t i = 0; i < device->user_count; i++)
		fw_input_ring(&device->traffic->lanes[i].signal);
	for (uint32_t queue = 0; queue < device->queue_count; queue++)
		fw_input_ring(&device->traffic->shares[queue].input);
}

static struct share *
add_share(struct fw_device_traffic *traffic, struct fw_core *core)
{
	struct share *share = &traffic->shares[traffic->share_count];

	share->traffic = traffic;
	share->core = core;
	share->number = traffic->share_count++;
	memcpy(share->address, traffic->device->address, FW_MAC_BYTES);
	return share;
}

static struct share *
share_of(struct fw_device_traffic *traffic, struct fw_core *core)
{
	for (uint32_t i = 0; i < traffic->share_count; i++) {
		if (traffic->shares[i].core == core)
			return &traffic->shares[i];
	}
	return add_share(traffic, core);
}

static void
start_queue(struct share *share)
{
	struct fw_device_traffic *traffic = share->traffic;

	share->input = (struct fw_input){.read = read_queue, .park = park_queue};
	share->output.flush = flush_queue;
	fw_core_add_input(share->core, &share->input);
	fw_device_steer(traffic->device, share->number, share->address);
	share->inward = fw_calloc(traffic->share_count, sizeof(*share->inward));
	for (uint32_t other = 0; other < traffic->share_count; other++) {
		if (other != share->number)
			share->inward[other] = fw_pipe_create(&(struct fw_pipe_config){
				share->core, traffic->shares[other].core, deliver_passed_on,
				traffic, &share->pipe_drops});
	}
}

static void
start_lane(struct lane *lane)
{
	struct share *share = lane->share;
	struct fw_end *end = lane->end;

	lane->sender = &share->traffic->shares[share->number % share->traffic->device->queue_count];
	lane->has_signal = true;
	lane->signal.read = read_signal;
	fw_core_add_input(share->core, &lane->signal);
	if (lane->sender != share)
		lane->outward = fw_pipe_create(&(struct fw_pipe_config){
			share->core, lane->sender->core, gather, lane, &end->nic_drops});
	/* The peer learns it from our frames, and so addresses its own to this core's queue. */
	memcpy(end->port.address, share->address, FW_MAC_BYTES);
	end->carrier = lane;
	end->send = send_frame;
}

static int
watch_socket(struct fw_device *device, struct fw_error *error)
{
	struct share *share = device->traffic->shares;
	struct epoll_event event = {EPOLLIN | EPOLLET, {.u64 = fw_input_tag(&share->input)}};

	if (epoll_ctl(share->core->epoll, EPOLL_CTL_ADD, device->socket, &event) < 0)
		return fw_fail(error, "port \"%s\": cannot watch it: %s", device->name,
			       strerror(errno));
	return 0;
}

int
fw_device_traffic_start(struct fw_device *device, struct fw_runtime *runtime,
			struct fw_error *error)
{
	struct fw_device_traffic *traffic = fw_calloc(1, sizeof(*traffic));
	struct lane *lanes = fw_calloc(device->user_count, sizeof(*lanes));

	*traffic = (struct fw_device_traffic){
		.device = device,
		.lanes = lanes,
		.shares = fw_calloc(device->user_count, sizeof(*traffic->shares)),
	};
	device->traffic = traffic;
	device->signal_changed = announce_signal;
	for (uint32_t i = 0; i < device->user_count; i++) {
		const struct fw_device_user *user = &device->users[i];

		lanes[i].channel = user->link->channel;
		lanes[i].end = runtime->ends[user->link - runtime->pod->links][user->side];
		lanes[i].share = share_of(traffic, fw_core_of(lanes[i].end));
	}
	qsort(lanes, device->user_count, sizeof(*lanes), compare_channels);
	traffic->first = lane_of(traffic, device->users[0].link->channel);
	/* No queue may go unread. */
	while (traffic->share_count < device->queue_count)
		add_share(traffic, traffic->shares[0].core);
	for (uint32_t queue = 0; queue < device->queue_count; queue++)
		start_queue(&traffic->shares[queue]);
	for (uint32_t i = 0; i < device->user_count; i++)
		start_lane(&lanes[i]);
	return device->socket < 0 ? 0 : watch_socket(device, error);
}

struct fw_end *
fw_device_traffic_owner(const struct fw_device *device)
{
	return device->traffic->first->end;
}

struct fw_port_counters
fw_device_traffic_counters(const struct fw_device *device)
{
	const struct fw_device_traffic *traffic = device->traffic;
	struct fw_port_counters counters = {0};

	for (uint32_t i = 0; i < device->user_count; i++)
		counters.dropped_frames += atomic_load(&traffic->lanes[i].drops);
	for (uint32_t queue = 0; queue < device->queue_count; queue++) {
		counters.dropped_frames += atomic_load(&traffic->shares[queue].shown_pipe_drops);
		counters.ignored_frames += atomic_load(&traffic->shares[queue].ignored);
	}
	return counters;
}

uint64_t
fw_device_traffic_missed(const struct fw_device *device)
{
	return device->memif.is_used ? 0 : device->kind->missed(device->traffic->device);
}

void
fw_device_traffic_settle(struct fw_device *device)
{
	struct fw_device_traffic *traffic = device->traffic;

	traffic->first->end->port_ignored_frames =
		fw_device_traffic_counters(device).ignored_frames;
	/* Nobody knows which link these frames were for. */
	traffic->first->end->nic_drops += fw_device_traffic_missed(device);
	for (uint32_t queue = 0; queue < device->queue_count; queue++)
		traffic->first->end->nic_drops += traffic->shares[queue].pipe_drops;
	for (uint32_t i = 0; i < device->user_count; i++)
		traffic->lanes[i].end->nic_drops += atomic_load(&traffic->lanes[i].drops);
}

void
fw_device_traffic_free(struct fw_device *device)
{
	struct fw_device_traffic *traffic = device->traffic;

	if (traffic == NULL)
		return;
	for (struct share *share = traffic->shares; share < traffic->shares + device->queue_count;
	     share++) {
		rte_pktmbuf_free_bulk(share->received + share->next_received,
				      share->received_count - share->next_received);
		rte_pktmbuf_free_bulk(share->gathered, share->gathered_count);
		for (uint32_t other = 0; share->inward != NULL && other < traffic->share_count;
		     other++)
			fw_pipe_destroy(share->inward[other]);
		free(share->inward);
	}
	for (uint32_t i = 0; i < device->user_count; i++)
		fw_pipe_destroy(traffic->lanes[i].outward);
	free(traffic->shares);
	free(traffic->lanes);
	free(traffic);
	device->traffic = NULL;
}
