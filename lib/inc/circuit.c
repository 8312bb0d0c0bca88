/* SPDX-License-Identifier: Apache-2.0 */
/* Sends and receives one link's collective traffic for one ID, on the node's worker. */
#include "inc/circuit.h"

#include <stdlib.h>

#include "base/alloc.h"

/*
 * Data leaves these, so that a message never waits for a slow receiver of data. The rest are fewer
 * than a link's default credits, so runs are not cut for want of those.
 */
#define TAGS_FOR_MESSAGES 320

struct waiting_message {
	struct fw_sending sending;
	struct fw_message message;
};

static uint16_t
first_tag(const struct fw_circuit *circuit)
{
	return circuit->owner->node->config->kind == FW_NODE_SWITCH ? FW_FIRST_ENGINE_TAG : 0;
}

/* No answer will come for what has been sent, and nothing that waits is wanted any more. */
static void
begin_epoch(struct fw_circuit *circuit)
{
	circuit->epoch++;
	circuit->owner->unsent += circuit->waiting.count;
	circuit->owner->queued -= circuit->waiting.count;
	fw_fifo_drop(&circuit->waiting, circuit->waiting.count);
	circuit->tags = (struct fw_free_tags){0};
	for (uint32_t tag = 0; tag < FW_CIRCUIT_TAGS; tag += FW_LONGEST_RUN)
		fw_free_tags_put(&circuit->tags, tag, FW_LONGEST_RUN);
}

void
fw_circuit_follow_resets(struct fw_circuit *circuit, uint32_t resets)
{
	if (fw_unlikely(resets != circuit->tunnel_resets))
		begin_epoch(circuit);
	circuit->tunnel_resets = resets;
}

static void
follow_tunnel(struct fw_circuit *circuit)
{
	if (circuit->tunnel != NULL)
		fw_circuit_follow_resets(circuit, circuit->tunnel->resets);
}

void
fw_circuit_init(struct fw_circuit *circuit, struct fw_circuit_owner *owner, uint16_t port,
		uint16_t id, const struct fw_vpod_keys *keys)
{
	circuit->owner = owner;
	circuit->next = owner->circuits;
	owner->circuits = circuit;
	circuit->port = port;
	circuit->id = id;
	circuit->session = UINT64_MAX;
	circuit->waiting = FW_FIFO_OF(struct waiting_message);
	circuit->is_sealed = fw_pod_secure_vpod(owner->node->pod, id) != NULL;
	begin_epoch(circuit);
	if (circuit->is_sealed &&
	    (owner->node->config->kind != FW_NODE_SWITCH || owner->ops->pass_on != NULL)) {
		circuit->tunnel = fw_calloc(1, sizeof(*circuit->tunnel));
		*circuit->tunnel = (struct fw_tunnel){owner->node, keys, port, .id = id};
	}
}

void
fw_circuit_free(struct fw_circuit *circuit)
{
	if (circuit->tunnel != NULL)
		fw_tunnel_free(circuit->tunnel);
	free(circuit->tunnel);
	fw_fifo_free(&circuit->waiting);
}

void
fw_circuit_follow(struct fw_circuit *circuit, uint64_t session, bool is_up, bool is_suspect)
{
	if (fw_unlikely(session != circuit->session || (circuit->is_up && !is_up))) {
		circuit->session = session;
		circuit->link_epoch++;
		if (circuit->tunnel != NULL)
			fw_tunnel_restart(circuit->tunnel);
		begin_epoch(circuit);
	}
	circuit->is_up = is_up;
	if (circuit->tunnel != NULL)
		fw_tunnel_suspect(circuit->tunnel, is_suspect);
	follow_tunnel(circuit);
}

void
fw_circuit_send(struct fw_circuit *circuit, struct fw_txn *txn)
{
	if (circuit->tunnel == NULL || fw_likely(fw_tunnel_seal(circuit->tunnel, txn))) {
		circuit->owner->ops->send(circuit, txn);
	} else {
		circuit->owner->keyless++;
		circuit->owner->ops->release(circuit, txn);
	}
}

/* A buffer with the header of so many requests, which take the next tags. */
static struct fw_txn *
begin_requests(struct fw_circuit *circuit, struct fw_sending sending, uint32_t count)
{
	struct fw_txn *txn = fw_txn_get(&circuit->owner->node->pool);
	const uint16_t tag = count > 0 ? fw_free_tags_take(&circuit->tags, count) : 0;

	for (uint32_t index = 0; index < count; index++)
		circuit->cookies[tag + index] = sending.cookie;
	circuit->owner->queued += count;
	txn->header = (struct fw_txn_header){.src = circuit->id,
					     .dst = circuit->id,
					     .tag = first_tag(circuit) + tag,
					     .vc = sending.vc,
					     .traffic_class = sending.traffic_class};
	txn->credit.port = FW_NO_PORT;
	fw_store64(txn->auth_tag, 0);
	return txn;
}

static bool
has_key(struct fw_circuit *circuit, uint8_t vc)
{
	return circuit->tunnel == NULL || fw_tunnel_is_ready(circuit->tunnel, vc);
}

static bool
send_message(struct fw_circuit *circuit, struct fw_sending sending,
	     const struct fw_message *message)
{
	struct fw_txn *request;

	if (!has_key(circuit, sending.vc) || circuit->tags.count == 0)
		return false;
	request = begin_requests(circuit, sending, 1);
	fw_request_message(request, message);
	fw_circuit_send(circuit, request);
	return true;
}

static void
send_waiting(struct fw_circuit *circuit)
{
	for (; circuit->waiting.count > 0; fw_fifo_drop(&circuit->waiting, 1)) {
		const struct waiting_message *first = fw_fifo_at(&circuit->waiting, 0);

		if (!send_message(circuit, first->sending, &first->message))
			return;
		circuit->owner->queued--;
	}
}

void
fw_circuit_post(struct fw_circuit *circuit, struct fw_sending sending,
		const struct fw_message *message)
{
	/* No answer would come to free the tag. */
	if (fw_unlikely(!circuit->is_up)) {
		circuit->owner->unsent++;
	} else if (circuit->waiting.count > 0 || !send_message(circuit, sending, message)) {
		*(struct waiting_message *)fw_fifo_push(&circuit->waiting) =
			(struct waiting_message){sending, *message};
		circuit->owner->queued++;
	}
}

/* A hello's answer is known by its contents, so it takes no tag. */
static void
send_hello(struct fw_circuit *circuit, uint8_t vc)
{
	struct fw_txn *request = begin_requests(circuit, (struct fw_sending){.vc = vc}, 0);

	fw_tunnel_build_hello(circuit->tunnel, request);
	circuit->owner->ops->send(circuit, request);
}

fw_time
fw_circuit_poll(struct fw_circuit *circuit)
{
	struct fw_tunnel *tunnel = circuit->tunnel;

	if (tunnel == NULL)
		return FW_NEVER;
	while (tunnel->due <= circuit->owner->node->now) {
		fw_tunnel_poll(tunnel);
		follow_tunnel(circuit);
		for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
			if (tunnel->hellos >> vc & 1)
				send_hello(circuit, vc);
		}
		send_waiting(circuit);
	}
	return tunnel->due;
}

uint32_t
fw_circuit_room(struct fw_circuit *circuit, uint8_t vc)
{
	if (!circuit->is_up || circuit->waiting.count > 0 ||
	    circuit->tags.count < TAGS_FOR_MESSAGES + FW_LONGEST_RUN || !has_key(circuit, vc))
		return 0;
	return circuit->tags.count - TAGS_FOR_MESSAGES;
}

/* `data` lies in `slab`. */
static FW_VECTORIZED void
write_run(struct fw_circuit *circuit, struct fw_sending sending, uint64_t address,
	  const uint8_t *data, uint32_t count, struct fw_slab *slab)
{
	const fw_run_item step = fw_put_bits(FW_BLOCK / 4, FW_ITEM_ADDR) |
				 fw_put_bits(1, FW_ITEM_TAG) |
				 fw_put_bits(FW_BLOCK / FW_HALF, FW_ITEM_PLACE);
	struct fw_txn *run = begin_requests(circuit, sending, count);
	fw_run_item item;

	fw_request_write(run, address, FW_BLOCK);
	item = fw_item_of(&run->header) | fw_item_place(slab, data);
	for (uint32_t index = 0; index < FW_LONGEST_RUN; index++, item += step)
		run->items[index] = item;
	run->header.run_length = count;
	run->slab = slab;
	slab->users += count;
	fw_circuit_send(circuit, run);
}

/* Sends the first of the blocks, as a run if it can, and returns how many bytes that was. */
static uint32_t
write_some(struct fw_circuit *circuit, struct fw_sending sending, uint64_t address,
	   const uint8_t *data, uint32_t length, struct fw_slab *slab)
{
	struct fw_slab_pool *slabs = &circuit->owner->node->pool.slabs;
	const uint32_t most = FW_MIN(FW_MIN(length, FW_REGION - address % FW_REGION) / FW_BLOCK,
				     circuit->is_sealed ? FW_LONGEST_SEALED_RUN : FW_LONGEST_RUN);
	const uint32_t count = most > 0 ? fw_free_tags_in_a_row(&circuit->tags, most) : 0;
	struct fw_txn *request;
	uint8_t *copy;

	/* Sealing changes the data, so that is never shared. */
	if (circuit->tunnel != NULL)
		slab = NULL;
	if (count > 1 && slab == NULL) {
		copy = fw_slab_room(slabs, count * FW_BLOCK);
		slab = copy != NULL ? slabs->current : NULL;
		if (copy != NULL) {
			data = memcpy(copy, data, count * FW_BLOCK);
			fw_slab_take(slabs, copy + count * FW_BLOCK, 0);
		}
	}
	if (count > 0 && slab != NULL) {
		write_run(circuit, sending, address, data, count, slab);
		return count * FW_BLOCK;
	}
	request = begin_requests(circuit, sending, 1);
	fw_request_window_write(request, address, data, FW_MIN(length, FW_BLOCK));
	fw_circuit_send(circuit, request);
	return FW_BLOCK;
}

void
fw_circuit_write(struct fw_circuit *circuit, struct fw_sending sending, uint64_t address,
		 const uint8_t *data, uint32_t length, struct fw_slab *slab)
{
	for (uint32_t done = 0; done < length;)
		done += write_some(circuit, sending, address + done, data + done, length - done,
				   slab);
}

void
fw_circuit_read(struct fw_circuit *circuit, struct fw_sending sending, uint64_t address,
		uint32_t length)
{
	struct fw_txn *request = begin_requests(circuit, sending, 1);

	fw_request_read(request, address, length);
	fw_circuit_send(circuit, request);
}

/* How many responses from `index` on are for consecutive tags that are out with one cookie. */
static uint32_t
count_answers(const struct fw_circuit *circuit, const struct fw_txn *responses, uint32_t index,
	      uint32_t tag)
{
	uint32_t most, count = 0;

	if (tag >= FW_CIRCUIT_TAGS)
		return 0;
	most = fw_txn_is_run(responses) ? fw_run_tags_in_a_row(responses, index) : 1;
	most = __builtin_ctzll(fw_free_tags_from(&circuit->tags, tag) |
			       UINT64_C(1) << FW_MIN(most, FW_CIRCUIT_TAGS - tag));
	if (most > 0 && memcmp(&circuit->cookies[tag], &circuit->cookies[tag + 1],
			       (most - 1) * sizeof(*circuit->cookies)) == 0)
		return most;
	while (count < most && circuit->cookies[tag + count] == circuit->cookies[tag])
		count++;
	return count;
}

static void
take_responses(struct fw_circuit *circuit, struct fw_txn *responses)
{
	for (uint32_t index = 0, count; index < fw_txn_count(responses);
	     index += FW_MAX(count, 1)) {
		const uint16_t tag =
			(fw_txn_is_run(responses) ? fw_item_tag(responses->items[index])
						  : responses->header.tag) -
			first_tag(circuit);

		count = count_answers(circuit, responses, index, tag);
		if (fw_unlikely(count == 0)) {
			circuit->owner->stray_responses++;
			continue;
		}
		fw_free_tags_put(&circuit->tags, tag, count);
		circuit->owner->ops->complete(circuit, circuit->cookies[tag], responses, index,
					      count);
	}
	circuit->owner->ops->release(circuit, responses);
	send_waiting(circuit);
}

/* It is in clear, or has been opened. */
static void
take(struct fw_circuit *circuit, struct fw_txn *txn)
{
	struct fw_node *node = circuit->owner->node;
	const uint8_t run_length = txn->header.run_length;

	if (circuit->owner->ops->pass_on != NULL) {
		circuit->owner->ops->pass_on(circuit, txn);
		return;
	}
	if (txn->header.kind == FW_RESPONSE) {
		take_responses(circuit, txn);
		return;
	}
	circuit->is_awaited = false;
	fw_txn_answer(txn, circuit->owner->ops->serve(circuit, txn));
	txn->header.may_wait = txn->header.status == FW_STATUS_OK && !circuit->is_awaited;
	txn->header.run_length = run_length;
	/* Where another core may own the slab or read it, the descriptor keeps it. */
	if (run_length > 0 && node->config->cores == 1) {
		fw_slab_release(&node->pool.slabs, txn->slab, run_length);
		txn->slab = NULL;
	}
	fw_circuit_send(circuit, txn);
}

static void
open_and_take(struct fw_circuit *circuit, struct fw_txn *txn)
{
	struct fw_circuit_owner *owner = circuit->owner;
	const enum fw_opening opening =
		circuit->tunnel == NULL ? FW_OPENED : fw_tunnel_open(circuit->tunnel, txn);

	if (fw_likely(opening == FW_OPENED)) {
		take(circuit, txn);
		return;
	}
	owner->keyless += opening == FW_KEYLESS;
	owner->forged += opening == FW_FORGED;
	if (opening == FW_IS_HELLO) {
		owner->refused_hellos += !fw_tunnel_answer(circuit->tunnel, txn);
		owner->ops->send(circuit, txn);
	} else {
		owner->ops->release(circuit, txn);
	}
	follow_tunnel(circuit);
}

static bool
may_stay_whole(struct fw_circuit *circuit, struct fw_txn *run)
{
	const struct fw_txn_header *header = &run->header;

	if (header->kind == FW_REQUEST &&
	    (header->command != FW_WRITE_FULL || header->length != FW_BLOCK ||
	     !(header->address & FW_WINDOW_SPACE)))
		return false;
	return circuit->tunnel == NULL || fw_tunnel_open_run(circuit->tunnel, run);
}

void
fw_circuit_receive(struct fw_circuit *circuit, struct fw_txn *txn)
{
	struct fw_txn_list singles = {0};

	if (!fw_txn_is_run(txn)) {
		open_and_take(circuit, txn);
	} else if (may_stay_whole(circuit, txn)) {
		take(circuit, txn);
	} else {
		circuit->owner->ops->split(circuit, txn, &singles);
		FW_TXN_FOREACH(single, &singles)
			open_and_take(circuit, single);
	}
}
