/* SPDX-License-Identifier: Apache-2.0 */
/* Drives nodes and their cables in virtual time, on the test's thread. */
#include "ualink/rig.h"

#include <stdio.h>

#define STUB_BUFFERS 8192
#define LONGEST_SETTLING (20 * FW_MS)
#define MOST_POLLS_AT_ONE_TIME 10000

static void
transmit(struct fw_port *port, struct fw_frame *frame, fw_time departs)
{
	struct rig_end *end = FW_CONTAINER(port, struct rig_end, port);
	struct fw_carrier carrier;

	assert_true(frame->length <= end->link->config->mtu + FW_FRAME_HEADERS - FW_CARRIER_BYTES);
	assert_null(fw_carrier_parse(fw_carrier_find(frame->bytes, frame->length),
				     frame->length - FW_FRAME_HEADERS + FW_CARRIER_BYTES,
				     &carrier));
	if (end->tap != NULL)
		end->tap(end, &carrier);
	if (end->frames_to_lose > 0) {
		end->frames_to_lose--;
		fw_frame_release(frame);
	} else {
		fw_cable_send(&end->cable, frame, departs, port->frames);
	}
}

static void
emit(struct fw_event_sink *sink, const struct fw_event *event)
{
	*(struct fw_event *)fw_fifo_push(&FW_CONTAINER(sink, struct rig, sink)->events) = *event;
}

static struct rig_end *
end_at(struct rig *rig, uint32_t index)
{
	return &rig->ends[index / 2][index % 2];
}

struct rig *
rig_create(uint64_t seed, const char *format, ...)
{
	struct rig *rig = fw_calloc(1, sizeof(*rig));
	struct fw_error error;
	char settings[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(settings, sizeof(settings), format, arguments);
	va_end(arguments);
	rig->pod = try_pod(example, settings, &error);
	if (rig->pod == NULL) {
		fail_msg("%s", error.text);
		abort();
	}
	assert_true(rig->pod->link_count <= RIG_MOST);
	rig->seed = seed;
	rig->frames = fw_heap_frames_create();
	rig->sink.emit = emit;
	rig->events = FW_FIFO_OF(struct fw_event);
	for (uint32_t index = 0; index < 2 * rig->pod->link_count; index++) {
		const struct fw_pod_link *link = &rig->pod->links[index / 2];
		struct rig_end *end = end_at(rig, index);

		end->port = (struct fw_port){.transmit = transmit,
					     .frames = rig->frames,
					     .address = {2, 0, 0, 0, 0, index}};
		end->rig = rig;
		end->peer = end_at(rig, index ^ 1);
		fw_cable_init(&end->cable, &link->impairment, link->delay, fw_subseed(seed, index));
		end->cable.spares_headers = link->fec;
	}
	return rig;
}

void
rig_destroy(struct rig *rig)
{
	for (uint32_t index = 0; index < rig->node_count; index++) {
		fw_node_free(rig->nodes[index]);
		free(FW_CONTAINER(rig->nodes[index], struct stub, node));
	}
	for (uint32_t index = 0; index < 2 * rig->pod->link_count; index++)
		fw_cable_free(&end_at(rig, index)->cable);
	fw_heap_frames_destroy(rig->frames);
	fw_fifo_free(&rig->events);
	fw_config_free(rig->pod);
	free(rig);
}

struct fw_node_setup
rig_setup(struct rig *rig, uint32_t node, uint32_t core)
{
	const struct fw_pod_node *config = &rig->pod->nodes[node];

	for (uint32_t port = 0; port < config->links.count; port++) {
		const uint32_t link = config->links.items[port];
		struct rig_end *end = &rig->ends[link][fw_link_side(&rig->pod->links[link], node)];

		rig->ports[port] = port % config->cores == core ? &end->port : NULL;
	}
	return (struct fw_node_setup){
		.pod = rig->pod,
		.index = node,
		.ports = rig->ports,
		.events = &rig->sink,
		.seed = rig->seed,
		.entropy = fw_subseed(~rig->seed, rig->node_count),
	};
}

void
rig_add(struct rig *rig, struct fw_node *node)
{
	assert_true(rig->node_count < RIG_MOST);
	rig->nodes[rig->node_count++] = node;
	for (struct fw_link *link = node->links; link < node->links + node->link_count; link++)
		FW_CONTAINER(link->port, struct rig_end, port)->link = link;
}

void
rig_remove(struct rig *rig, const struct fw_node *node)
{
	for (uint32_t index = 0; index < rig->node_count; index++) {
		if (rig->nodes[index] == node)
			rig->nodes[index] = rig->nodes[--rig->node_count];
	}
}

static void
deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	fw_node_split_all(node, burst);
	fw_txn_splice(&FW_CONTAINER(node, struct stub, node)->inbox, burst);
}

static void
reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired)
{
	struct stub *stub = FW_CONTAINER(node, struct stub, node);

	*(expired ? &stub->expired : &stub->rejected) += unsent->count;
	fw_node_release_all(node, unsent);
}

struct stub *
rig_add_stub(struct rig *rig, uint32_t node)
{
	static const struct fw_schedule one_class = {.classes = {{.weight = 1}}, .class_count = 1};
	static const struct fw_node_ops ops = {
		.deliver = deliver,
		.retire = fw_node_release_all,
		.reject = reject,
		.poll = fw_node_service,
	};
	const struct fw_node_setup setup = rig_setup(rig, node, 0);
	struct stub *stub = fw_calloc(1, sizeof(*stub));
	struct fw_error error;

	assert_int_equal(fw_node_init(&stub->node, &ops, &setup, &one_class, STUB_BUFFERS, &error),
			 0);
	rig_add(rig, &stub->node);
	return stub;
}

struct rig *
rig_pair(uint64_t seed, const char *settings, struct stub *stubs[2])
{
	struct rig *rig = rig_create(seed, RIG_PAIR "%s", settings);

	stubs[0] = rig_add_stub(rig, 0);
	stubs[1] = rig_add_stub(rig, 1);
	return rig;
}

static void
set_time(struct rig *rig, fw_time now)
{
	rig->now = now;
	for (uint32_t index = 0; index < rig->node_count; index++)
		rig->nodes[index]->now = now;
}

/* Does all that is due, and returns when more is. */
static fw_time
step(struct rig *rig)
{
	fw_time due = FW_NEVER, next;

	rig->woken = false;
	for (uint32_t index = 0; index < 2 * rig->pod->link_count; index++) {
		struct rig_end *end = end_at(rig, index);

		for (struct fw_frame *frame;
		     (frame = fw_cable_take(&end->cable, rig->now)) != NULL;) {
			if (end->peer->link != NULL)
				fw_link_receive(end->peer->link, frame->bytes, frame->length);
			fw_frame_release(frame);
		}
	}
	for (uint32_t index = 0; index < rig->node_count; index++) {
		next = rig->nodes[index]->ops->poll(rig->nodes[index]);
		due = FW_MIN(due, next);
	}
	for (uint32_t index = 0; index < 2 * rig->pod->link_count; index++) {
		next = fw_cable_due(&end_at(rig, index)->cable);
		due = FW_MIN(due, next);
	}
	return rig->woken ? rig->now : FW_MAX(due, rig->now);
}

void
rig_run(struct rig *rig, fw_time duration)
{
	const fw_time until = rig->now + duration;
	unsigned int polls = 0;

	for (fw_time due; (due = step(rig)) <= until; set_time(rig, due)) {
		polls = due == rig->now ? polls + 1 : 0;
		assert_true(polls < MOST_POLLS_AT_ONE_TIME);
	}
	set_time(rig, until);
}

static bool
is_settled(struct rig *rig)
{
	for (uint32_t index = 0; index < 2 * rig->pod->link_count; index++) {
		const struct rig_end *end = end_at(rig, index);

		if (end->link != NULL && end->peer->link != NULL &&
		    !(end->link->up && fw_link_is_quiet(end->link) &&
		      end->link->session.peer == end->peer->link->session.own))
			return false;
	}
	return true;
}

void
rig_settle(struct rig *rig)
{
	const fw_time give_up_at = rig->now + LONGEST_SETTLING;

	do {
		rig_run(rig, FW_US);
		assert_true(rig->now < give_up_at);
	} while (!is_settled(rig));
	for (uint32_t index = 0; index < 2 * rig->pod->link_count; index++) {
		const struct rig_end *end = end_at(rig, index);
		struct fw_rx_credits fresh;

		if (end->link == NULL || end->peer->link == NULL)
			continue;
		fw_rx_credits_init(&fresh, end->peer->link->rx_credits.capacity);
		assert_memory_equal(&end->link->tx_credits.counts, &fresh.owed, sizeof(fresh.owed));
	}
}

void
rig_forge(struct rig_end *end, uint8_t *flits, unsigned int count)
{
	struct fw_session *session = &end->link->session;
	const size_t length = FW_FRAME_HEADERS + count * FW_FLIT;
	const struct fw_carrier carrier = {
		.flags = end->link->flags,
		.count = count,
		.channel = end->link->config->channel,
		.session = session->own,
		.peer_session = session->peer,
		.position = session->sent_position,
	};
	uint8_t *frame = fw_calloc(length, 1);

	session->sent_position += count;
	fw_flits_seal(flits, count);
	fw_carrier_write(frame, session->peer_address, end->port.address, &carrier);
	memcpy(frame + FW_FRAME_HEADERS, flits, count * FW_FLIT);
	fw_link_receive(end->peer->link, frame, length);
	free(frame);
}

const struct fw_event *
rig_event(const struct rig *rig, uint32_t node, enum fw_event_kind kind)
{
	for (uint32_t index = rig->events.count; index-- > 0;) {
		const struct fw_event *event = fw_fifo_at(&rig->events, index);

		if (event->node == node && event->kind == kind)
			return event;
	}
	fail_msg("node %u had no event of kind %d", node, kind);
	abort();
}

uint32_t
rig_count_events(const struct rig *rig, enum fw_event_kind kind)
{
	uint32_t count = 0;

	for (uint32_t index = 0; index < rig->events.count; index++)
		count += ((const struct fw_event *)fw_fifo_at(&rig->events, index))->kind == kind;
	return count;
}

struct fw_txn *
stub_txn(struct stub *stub, uint16_t dst)
{
	struct fw_txn *txn = fw_txn_get(&stub->node.pool);

	txn->header = (struct fw_txn_header){.src = stub->node.config->id, .dst = dst};
	txn->credit.port = FW_NO_PORT;
	return txn;
}

void
stub_send(struct stub *stub, struct fw_txn *txn)
{
	assert_true(stub->node.links->usable >> txn->header.kind & 1);
	fw_link_send(stub->node.links, txn);
}

struct fw_txn *
stub_take(struct stub *stub)
{
	assert_non_null(stub->inbox.head);
	return fw_txn_pop(&stub->inbox);
}

uint32_t
stub_discard(struct stub *stub)
{
	struct fw_txn_list inbox = stub->inbox;

	stub->inbox = (struct fw_txn_list){0};
	fw_node_release_all(&stub->node, &inbox);
	return inbox.count;
}
