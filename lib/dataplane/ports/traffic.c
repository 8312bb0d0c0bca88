/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Receives and sends a device's frames, on workers. Each worker with a link on the device gets a
 * pair of its queues, while there are any left. A frame that comes to the wrong worker goes on
 * through a pipe, as does one from a worker that has no queue. So nothing depends on the device
 * steering frames as it was asked to.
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

/* A link's end that uses the device. */
struct port_user {
	uint16_t channel;
	struct fw_end *end;
	struct port_worker *worker;
	struct port_worker *sender; /* whose queue its frames leave by */
	struct fw_pipe *outward;    /* to that one, if it is another */
	uint64_t drops;

	struct fw_input signal;
	bool has_signal;
};

/* One worker's part. Those below the device's `queue_count` have the queues of their number. */
struct port_worker {
	struct fw_device_traffic *traffic;
	struct fw_core *core;
	uint16_t number;
	uint8_t address[FW_MAC_BYTES];

	struct fw_input input;
	uint16_t received_count, next_received;
	struct rte_mbuf *received[FW_BURST];
	struct fw_pipe **inward; /* to the other workers */

	struct fw_output output;
	uint16_t gathered_count;
	struct rte_mbuf *gathered[FW_BURST];
	struct port_user *senders[FW_BURST];
} FW_ALIGNED;

struct fw_device_traffic {
	struct fw_device *device;
	struct port_user *users; /* by channel */
	struct port_user *first;
	struct port_worker *workers;
	uint32_t worker_count;
	struct fw_port_counters unowned FW_ALIGNED; /* of frames that were for no known link */
};

/* Several workers may add to a counter, while any thread reads it. */
static void
count_one(uint64_t *counter)
{
	__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

static int
compare_channels(const void *a, const void *b)
{
	return *(const uint16_t *)a - *(const uint16_t *)b;
}

_Static_assert(offsetof(struct port_user, channel) == 0, "users are compared as channels");

/* The first link gets what is for no link, and can tell from it how the cables are crossed. */
static struct port_user *
user_of(const struct fw_device_traffic *traffic, uint16_t channel)
{
	struct port_user *user = bsearch(&channel, traffic->users, traffic->device->user_count,
					 sizeof(*user), compare_channels);

	return user != NULL ? user : traffic->first;
}

/* NULL if the frame is of another protocol. */
static struct port_user *
user_for_frame(const struct fw_device_traffic *traffic, const uint8_t *bytes, uint32_t length)
{
	const uint8_t *body = bytes != NULL ? fw_carrier_find(bytes, length) : NULL;
	struct fw_carrier carrier = {.channel = traffic->first->channel};

	if (body == NULL)
		return NULL;
	/* The link counts a malformed frame. Here only the channel matters, if it has one. */
	fw_carrier_parse(body, bytes + length - body, &carrier);
	return user_of(traffic, carrier.channel);
}

/* `last` is the end that has had frames of this burst, or NULL. */
static void
deliver(struct port_worker *worker, const struct rte_mbuf *mbuf, fw_time now, struct fw_end **last)
{
	const uint32_t length = FW_MIN(mbuf->pkt_len, FW_FRAME_LARGE);
	const uint8_t *bytes = rte_pktmbuf_read(mbuf, 0, length, fw_core_scratch(worker->core));
	struct port_user *user = user_for_frame(worker->traffic, bytes, length);
	struct fw_frame *copy;

	if (user == NULL) {
		count_one(&worker->traffic->unowned.ignored_frames);
	} else if (user->worker == worker) {
		if (*last != NULL && *last != user->end)
			fw_core_end_burst(*last);
		*last = user->end;
		fw_end_receive_bytes(user->end, bytes, length, now);
	} else if ((copy = fw_frame_copy(user->end->port.frames, bytes, length)) != NULL) {
		fw_pipe_send(worker->inward[user->worker->number], copy);
	} else {
		count_one(&user->drops);
	}
}

static void
deliver_passed_on(void *traffic, struct fw_frame **frames, uint32_t count, fw_time now)
{
	for (uint32_t i = 0; i < count; i++) {
		struct fw_end *end =
			user_for_frame(traffic, frames[i]->bytes, frames[i]->length)->end;

		fw_end_receive(end, frames[i], now);
		fw_core_end_burst(end);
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
receive(struct port_worker *worker)
{
	struct fw_device *device = worker->traffic->device;
	const uint16_t most = device->mtu > RTE_ETHER_MTU ? JUMBO_BURST : FW_BURST;

	worker->next_received = 0;
	worker->received_count = enter(device) ? rte_eth_rx_burst(device->port, worker->number,
								  worker->received, most)
					       : 0;
	leave(device);
}

static bool
read_queue(struct fw_input *input, fw_time now)
{
	struct port_worker *worker = FW_CONTAINER(input, struct port_worker, input);
	struct fw_end *last = NULL;
	uint32_t total = 0;

	if (worker->next_received == worker->received_count)
		receive(worker);
	while (worker->next_received < worker->received_count && total < FW_BURST_BYTES) {
		struct rte_mbuf *mbuf = worker->received[worker->next_received++];

		total += FW_MAX(mbuf->pkt_len, 1);
		deliver(worker, mbuf, now, &last);
		rte_pktmbuf_free(mbuf);
	}
	if (last != NULL)
		fw_core_end_burst(last);
	worker->core->has_backlog |= total >= FW_BURST_BYTES;
	return total > 0;
}

/* Only an interface can wake its core. But a signal that comes back notifies it too. */
static bool
park_queue(struct fw_input *input)
{
	const struct port_worker *worker = FW_CONTAINER(input, struct port_worker, input);
	const struct fw_device *device = worker->traffic->device;

	return worker->next_received == worker->received_count &&
	       (device->socket >= 0 || !atomic_load(&device->has_signal));
}

static void
flush_queue(struct fw_output *output)
{
	struct port_worker *worker = FW_CONTAINER(output, struct port_worker, output);
	struct fw_device *device = worker->traffic->device;
	const uint16_t count = worker->gathered_count;
	const uint16_t sent = enter(device) ? rte_eth_tx_burst(device->port, worker->number,
							       worker->gathered, count)
					    : 0;

	leave(device);
	for (uint16_t i = sent; i < count; i++) {
		count_one(&worker->senders[i]->drops);
		rte_pktmbuf_free(worker->gathered[i]);
	}
	worker->gathered_count = 0;
}

static void
gather(void *receiver, struct fw_frame **frames, uint32_t count, FW_UNUSED fw_time now)
{
	struct port_user *user = receiver;
	struct port_worker *worker = user->sender;

	for (uint32_t i = 0; i < count; i++) {
		if (worker->gathered_count == FW_BURST)
			flush_queue(&worker->output);
		worker->senders[worker->gathered_count] = user;
		worker->gathered[worker->gathered_count++] = fw_frame_to_mbuf(frames[i]);
	}
	(worker->traffic->device->socket >= 0 ? fw_core_postpone : fw_core_defer)(worker->core,
										  &worker->output);
}

static void
send_frame(struct fw_end *end, struct fw_frame *frame, fw_time departs)
{
	struct port_user *user = end->carrier;

	if (user->outward != NULL)
		fw_pipe_send(user->outward, frame);
	else
		gather(user, &frame, 1, departs);
}

static bool
read_signal(struct fw_input *input, fw_time now)
{
	struct port_user *user = FW_CONTAINER(input, struct port_user, signal);
	bool present = atomic_load(&user->worker->traffic->device->has_signal);

	if (present == user->has_signal)
		return false;
	user->has_signal = present;
	fw_end_signal(user->end, present, now);
	fw_core_schedule(user->end->context);
	return true;
}

void
fw_device_set_signal(struct fw_device *device, bool present)
{
	if (atomic_exchange(&device->has_signal, present) == present)
		return;
	atomic_store(&device->signal_is_new, true);
	for (uint32_t i = 0; i < device->user_count; i++)
		fw_input_notify(&device->traffic->users[i].signal);
	for (uint32_t queue = 0; queue < device->queue_count; queue++)
		fw_input_notify(&device->traffic->workers[queue].input);
}

void
fw_device_watch(struct fw_device *device)
{
	if (!device->memif.is_used) {
		fw_device_set_signal(device, device->kind->has_signal(device));
	} else if (!device->memif.serves && atomic_load(&device->client_state) == FW_MEMIF_IDLE &&
		   rte_eth_dev_start(device->port) == 0) {
		device->rounds = 0;
		atomic_store(&device->client_state, FW_MEMIF_CONNECTING);
	}
}

static struct port_worker *
add_worker(struct fw_device_traffic *traffic, struct fw_core *core)
{
	struct port_worker *worker = &traffic->workers[traffic->worker_count];

	worker->traffic = traffic;
	worker->core = core;
	worker->number = traffic->worker_count++;
	memcpy(worker->address, traffic->device->address, FW_MAC_BYTES);
	return worker;
}

static struct port_worker *
worker_of(struct fw_device_traffic *traffic, struct fw_core *core)
{
	for (uint32_t i = 0; i < traffic->worker_count; i++) {
		if (traffic->workers[i].core == core)
			return &traffic->workers[i];
	}
	return add_worker(traffic, core);
}

static void
start_queue(struct port_worker *worker)
{
	struct fw_device_traffic *traffic = worker->traffic;

	worker->input = (struct fw_input){.read = read_queue, .park = park_queue};
	worker->output.flush = flush_queue;
	fw_core_add_input(worker->core, &worker->input);
	fw_device_steer(traffic->device, worker->number, worker->address);
	worker->inward = fw_calloc(traffic->worker_count, sizeof(*worker->inward));
	for (uint32_t other = 0; other < traffic->worker_count; other++) {
		if (other != worker->number)
			worker->inward[other] = fw_pipe_create(&(struct fw_pipe_config){
				worker->core, traffic->workers[other].core, deliver_passed_on,
				traffic, &traffic->unowned.dropped_frames});
	}
}

static void
start_user(struct port_user *user)
{
	struct port_worker *worker = user->worker;
	struct fw_end *end = user->end;

	user->sender =
		&worker->traffic->workers[worker->number % worker->traffic->device->queue_count];
	user->has_signal = true;
	user->signal.read = read_signal;
	fw_core_add_input(worker->core, &user->signal);
	if (user->sender != worker)
		user->outward = fw_pipe_create(&(struct fw_pipe_config){
			worker->core, user->sender->core, gather, user, &end->nic_drops});
	/* The peer learns it from our frames, and so addresses its own to this core's queue. */
	memcpy(end->port.address, worker->address, FW_MAC_BYTES);
	end->carrier = user;
	end->send = send_frame;
}

static int
watch_socket(struct fw_device *device, struct fw_error *error)
{
	struct port_worker *worker = device->traffic->workers;
	struct epoll_event event = {EPOLLIN | EPOLLET, {.u64 = fw_input_tag(&worker->input)}};

	if (epoll_ctl(worker->core->epoll, EPOLL_CTL_ADD, device->socket, &event) < 0)
		return fw_fail(error, "port \"%s\": cannot watch it: %s", device->name,
			       strerror(errno));
	return 0;
}

int
fw_device_traffic_start(struct fw_device *device, struct fw_runtime *runtime,
			struct fw_error *error)
{
	struct fw_device_traffic *traffic = fw_calloc(1, sizeof(*traffic));
	struct port_user *users = fw_calloc(device->user_count, sizeof(*users));

	*traffic = (struct fw_device_traffic){
		.device = device,
		.users = users,
		.workers = fw_calloc(device->user_count, sizeof(*traffic->workers)),
	};
	device->traffic = traffic;
	for (uint32_t i = 0; i < device->user_count; i++) {
		const struct fw_device_user *given = &device->users[i];

		users[i].channel = given->link->channel;
		users[i].end = runtime->ends[given->link - runtime->pod->links][given->side];
		users[i].worker = worker_of(traffic, fw_core_of(users[i].end));
	}
	qsort(users, device->user_count, sizeof(*users), compare_channels);
	traffic->first = user_of(traffic, device->users[0].link->channel);
	/* No queue may go unread. */
	while (traffic->worker_count < device->queue_count)
		add_worker(traffic, traffic->workers[0].core);
	for (uint32_t queue = 0; queue < device->queue_count; queue++)
		start_queue(&traffic->workers[queue]);
	for (uint32_t i = 0; i < device->user_count; i++)
		start_user(&users[i]);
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
	struct fw_port_counters counters = {
		__atomic_load_n(&traffic->unowned.dropped_frames, __ATOMIC_RELAXED),
		__atomic_load_n(&traffic->unowned.ignored_frames, __ATOMIC_RELAXED),
	};

	for (uint32_t i = 0; i < device->user_count; i++)
		counters.dropped_frames +=
			__atomic_load_n(&traffic->users[i].drops, __ATOMIC_RELAXED);
	return counters;
}

uint64_t
fw_device_traffic_missed(const struct fw_device *device)
{
	return device->memif.is_used ? 0 : device->kind->missed(device->traffic->device);
}

void
fw_device_traffic_add_drops(struct fw_device *device)
{
	struct fw_device_traffic *traffic = device->traffic;
	struct fw_end *owner = traffic->first->end;

	owner->port_ignored_frames = traffic->unowned.ignored_frames;
	owner->nic_drops += traffic->unowned.dropped_frames + fw_device_traffic_missed(device);
	for (uint32_t i = 0; i < device->user_count; i++)
		traffic->users[i].end->nic_drops += traffic->users[i].drops;
}

void
fw_device_traffic_free(struct fw_device *device)
{
	struct fw_device_traffic *traffic = device->traffic;

	if (traffic == NULL)
		return;
	for (struct port_worker *worker = traffic->workers;
	     worker < traffic->workers + device->queue_count; worker++) {
		rte_pktmbuf_free_bulk(worker->received + worker->next_received,
				      worker->received_count - worker->next_received);
		rte_pktmbuf_free_bulk(worker->gathered, worker->gathered_count);
		for (uint32_t other = 0; worker->inward != NULL && other < traffic->worker_count;
		     other++)
			fw_pipe_destroy(worker->inward[other]);
		free(worker->inward);
	}
	for (uint32_t i = 0; i < device->user_count; i++)
		fw_pipe_destroy(traffic->users[i].outward);
	free(traffic->workers);
	free(traffic->users);
	free(traffic);
	device->traffic = NULL;
}
