/* SPDX-License-Identifier: Apache-2.0 */
/* Cuts reads, writes and atomics into runs and single transactions, on the worker. */
#include <inttypes.h>

#include "client/client.h"
#include "endpoint/completer.h"
#include "endpoint/runs.h"
#include "ualink/tl/blocks.h"

#define CHANNEL 0
/* Transactions on the accelerator's own memory in one turn, so that its links do not wait. */
#define LOCAL_BURST 1024
/* A long queue is searched for requests that have timed out no more often than this. */
#define TIMEOUT_RESOLUTION FW_MS
#define TIMEOUT_WHEN_CANCELLED FW_SECOND

static const char *const operation_names[] = {
	[FW_OPERATION_READ] = "read from",
	[FW_OPERATION_WRITE] = "write to",
	[FW_OPERATION_ATOMIC] = "atomic on",
};

/* The bytes of the transfer from `address` to the end of its block. */
static unsigned int
piece_length(const struct fw_transfer *transfer, uint64_t address)
{
	return FW_MIN(FW_BLOCK - address % FW_BLOCK,
		      transfer->address + transfer->length - address);
}

static uint64_t
next_address(const struct fw_transfer *transfer)
{
	const uint64_t last = transfer->address + transfer->length - transfer->issued - 1;

	return transfer->backward ? FW_MAX(transfer->address, last - last % FW_BLOCK)
				  : transfer->address + transfer->issued;
}

static void
build_next(struct flitway_request *request, struct fw_txn *txn)
{
	struct fw_transfer *transfer = &request->transfer;
	const uint64_t address = next_address(transfer);
	const unsigned int length = piece_length(transfer, address);

	if (request->operation == FW_OPERATION_READ)
		fw_request_read(txn, address, length);
	else if (request->operation == FW_OPERATION_WRITE)
		memcpy(fw_request_write(txn, address, length),
		       (const uint8_t *)transfer->data + (address - transfer->address), length);
	else
		fw_request_atomic(txn, address, &transfer->atomic);
	transfer->issued += length;
}

static void
fail(struct flitway_request *request, uint64_t address, uint8_t status)
{
	const int rank = request->transfer.rank;
	enum flitway_status outcome = FLITWAY_REFUSED;
	const char *cause = fw_status_name(status);

	if (status == FW_STATUS_DECODE_ERROR) {
		cause = "there is no memory there";
	} else if (status == FW_STATUS_PROTECTION_VIOLATION) {
		cause = "protection violation: a filter or a vpod forbids it, the keys differ, "
			"or the memory is read-only";
	} else if (status == FW_STATUS_TIMEOUT &&
		   fw_node_is_cut_off(&request->node->accelerator->node)) {
		outcome = FLITWAY_NO_SWITCH;
		cause = "the switch was lost";
	} else if (status == FW_STATUS_TIMEOUT && request->cancelled) {
		outcome = FLITWAY_CANCELLED;
		cause = "it was cancelled, and had no answer";
	} else if (status == FW_STATUS_TIMEOUT) {
		outcome = FLITWAY_MISSING;
		cause = "it is not running, or did not answer in time";
	}
	fw_request_fail(request, outcome, "%s rank %d (%s) at 0x%" PRIx64 ": %s",
			operation_names[request->operation], rank,
			fw_config_of_rank(request->node, rank)->name, address, cause);
}

/* `named` is the address in the transaction's header, which may be below the transfer's. */
static void
take_answer(struct flitway_request *request, uint64_t named, uint8_t status, const uint8_t *beats)
{
	const struct fw_transfer *transfer = &request->transfer;
	const uint64_t address = FW_MAX(named, transfer->address);

	if (fw_unlikely(status != FW_STATUS_OK)) {
		fail(request, address, status);
	} else if (request->operation == FW_OPERATION_READ) {
		memcpy((uint8_t *)transfer->data + (address - transfer->address),
		       beats + address % FW_BEAT, piece_length(transfer, address));
	} else if (transfer->atomic.fetch) {
		*(uint64_t *)transfer->data = 0;
		memcpy(transfer->data, beats + address % FW_BEAT, transfer->length);
	}
}

/* Nothing more of the request is issued. */
static void
stop_issuing(struct fw_peer_queue *queue, struct flitway_request *request)
{
	if (queue->unissued == request)
		queue->unissued = TAILQ_NEXT(request, queued);
}

static void
end(struct fw_peer_queue *queue, struct flitway_request *request)
{
	stop_issuing(queue, request);
	TAILQ_REMOVE(&queue->unended, request, queued);
	fw_request_end(request);
}

/* Sends the whole blocks that come next, if there are several. */
static enum fw_room
issue_run(struct fw_peer_queue *queue, struct flitway_request *request)
{
	struct fw_accelerator *accelerator = queue->node->accelerator;
	struct fw_transfer *transfer = &request->transfer;
	struct fw_run_request run = {
		.dst = queue->id,
		.vc = CHANNEL,
		.command = request->operation == FW_OPERATION_READ ? FW_READ : FW_WRITE_FULL,
		.address = next_address(transfer),
		.length = FW_BLOCK,
		.stride = FW_BLOCK,
		.count = (transfer->length - transfer->issued) / FW_BLOCK,
	};
	const enum fw_room room = run.count > 1 && run.address % FW_BLOCK == 0
					  ? fw_accelerator_begin_run(accelerator, &run)
					  : FW_ONLY_SINGLY;

	if (room != FW_ROOM)
		return room;
	if (run.command == FW_WRITE_FULL)
		memcpy(run.data, (const uint8_t *)transfer->data + transfer->issued,
		       run.count * FW_BLOCK);
	transfer->issued += run.count * FW_BLOCK;
	transfer->outstanding += run.count;
	fw_accelerator_submit_run(accelerator, &queue->source, &run, (uintptr_t)request);
	return FW_ROOM;
}

static enum fw_room
issue_single(struct fw_peer_queue *queue, struct flitway_request *request)
{
	struct fw_accelerator *accelerator = queue->node->accelerator;
	struct fw_txn *txn;
	const enum fw_room room = fw_accelerator_begin(accelerator, queue->id, CHANNEL, &txn);

	if (room != FW_ROOM)
		return room;
	build_next(request, txn);
	request->transfer.outstanding++;
	fw_accelerator_submit(accelerator, &queue->source, txn, (uintptr_t)request);
	return FW_ROOM;
}

static bool
issue(struct fw_source *source)
{
	struct fw_peer_queue *queue = FW_CONTAINER(source, struct fw_peer_queue, source);
	struct flitway_request *request = queue->unissued;
	enum fw_room room;

	/* A source has one timeout for all that it has outstanding. */
	if (request == NULL || (request->timeout != source->timeout && source->outstanding > 0))
		return false;
	source->timeout = request->timeout;
	room = issue_run(queue, request);
	if (room == FW_ONLY_SINGLY)
		room = issue_single(queue, request);
	if (request->transfer.issued == request->transfer.length)
		stop_issuing(queue, request);
	return room == FW_ROOM;
}

static struct flitway_request *
request_of(const struct fw_completion *completion)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the cookie was this pointer. */
	return (void *)(uintptr_t)completion->cookie;
}

/* So many of a request's transactions have ended. */
static void
count_off(struct fw_source *source, const struct fw_completion *completion, uint32_t count)
{
	struct fw_peer_queue *queue = FW_CONTAINER(source, struct fw_peer_queue, source);
	struct flitway_request *request = request_of(completion);

	if (fw_likely(completion->status != FW_STATUS_TIMEOUT))
		queue->heard_at = queue->node->accelerator->node.now;
	request->transfer.outstanding -= count;
	if (fw_unlikely(request->ended)) {
		if (request->collected && request->transfer.outstanding == 0)
			fw_request_free(request);
		return;
	}
	if (fw_unlikely(request->status != FLITWAY_OK))
		stop_issuing(queue, request);
	if (request->transfer.outstanding == 0 && queue->unissued != request)
		end(queue, request);
}

/* A request that has ended already has timed out, and its buffer is the program's again. */
static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	if (fw_likely(!request_of(completion)->ended))
		take_answer(request_of(completion), completion->address, completion->status,
			    completion->data);
	count_off(source, completion, 1);
}

static void
complete_run(struct fw_source *source, const struct fw_completion *first,
	     const struct fw_txn *responses, uint32_t from, uint32_t count)
{
	const struct flitway_request *request = request_of(first);
	const struct fw_transfer *transfer = &request->transfer;

	if (request->operation == FW_OPERATION_READ && fw_likely(!request->ended))
		fw_txn_copy_blocks((uint8_t *)transfer->data + (first->address - transfer->address),
				   responses, from, count * FW_BLOCK, transfer->length);
	count_off(source, first, count);
}

/* No route leads back to this accelerator, so its completer is asked directly. */
static bool
serve_local(struct flitway_node *node)
{
	struct flitway_request *request;
	unsigned int served = 0;

	for (; served < LOCAL_BURST && (request = TAILQ_FIRST(&node->local)) != NULL; served++) {
		struct fw_txn txn = {0};
		uint64_t named;

		build_next(request, &txn);
		named = txn.header.address;
		fw_complete(&node->accelerator->memory, &txn);
		take_answer(request, named, txn.header.status, txn.payload);
		if (request->transfer.issued == request->transfer.length ||
		    request->status != FLITWAY_OK) {
			TAILQ_REMOVE(&node->local, request, queued);
			fw_request_end(request);
		}
	}
	return served > 0;
}

/* Any answer from its target is progress, since the requests before it must go first. */
static fw_time
deadline_of(const struct fw_peer_queue *queue, const struct flitway_request *request)
{
	return request->timeout == FW_NEVER
		       ? FW_NEVER
		       : FW_MAX(request->transfer.launched_at, queue->heard_at) + request->timeout;
}

static void
enqueue(struct fw_peer_queue *queue, struct flitway_request *request)
{
	struct flitway_node *node = request->node;

	fw_touch_accelerator(node);
	if (!queue->busy) {
		*queue = (struct fw_peer_queue){
			.source = {.issue = issue,
				   .complete = complete,
				   .complete_run = complete_run},
			.node = node,
			.id = fw_config_of_rank(node, request->transfer.rank)->id,
			.due = FW_NEVER,
			.busy = true,
		};
		TAILQ_INIT(&queue->unended);
		LIST_INSERT_HEAD(&node->busy_queues, queue, among_busy);
		fw_accelerator_add_source(node->accelerator, &queue->source);
	}
	request->transfer.launched_at = node->accelerator->node.now;
	queue->due = FW_MIN(queue->due, deadline_of(queue, request));
	TAILQ_INSERT_TAIL(&queue->unended, request, queued);
	if (queue->unissued == NULL)
		queue->unissued = request;
}

void
fw_transfer_launch(struct flitway_request *request)
{
	struct flitway_node *node = request->node;

	if (request->transfer.length == 0)
		fw_request_end(request);
	else if (request->transfer.rank == node->rank)
		TAILQ_INSERT_TAIL(&node->local, request, queued);
	else
		enqueue(&node->queues[request->transfer.rank], request);
}

void
fw_transfer_cancel(struct flitway_request *request)
{
	request->timeout = FW_MIN(request->timeout, TIMEOUT_WHEN_CANCELLED);
	request->node->queues[request->transfer.rank].due = 0;
}

static void
time_out(struct fw_peer_queue *queue, struct flitway_request *request)
{
	const bool is_under_way = request->transfer.outstanding > 0;
	const uint64_t cookie = (uintptr_t)request;

	fail(request, request->transfer.address, FW_STATUS_TIMEOUT);
	end(queue, request);
	if (is_under_way)
		fw_originator_withdraw(&queue->node->accelerator->originator, &queue->source,
				       cookie);
}

/*
 * The source's own timeout counts only from when a transaction is sent, and a request may wait long
 * for that: for room, or behind others to the same block.
 */
static void
expire(struct fw_peer_queue *queue, fw_time now)
{
	queue->due = FW_NEVER;
	for (struct flitway_request *request = TAILQ_FIRST(&queue->unended), *next; request != NULL;
	     request = next) {
		const fw_time deadline = deadline_of(queue, request);

		next = TAILQ_NEXT(request, queued);
		if (deadline > now) {
			queue->due = FW_MIN(queue->due, FW_MAX(deadline, now + TIMEOUT_RESOLUTION));
		} else {
			time_out(queue, request);
		}
	}
	fw_touch_accelerator(queue->node);
}

bool
fw_transfers_advance(struct flitway_node *node)
{
	struct fw_driver *driver = &node->driver;
	bool advanced = serve_local(node);

	driver->advance_at = FW_NEVER;
	for (struct fw_peer_queue *queue = LIST_FIRST(&node->busy_queues), *next; queue != NULL;
	     queue = next) {
		next = LIST_NEXT(queue, among_busy);
		if (fw_unlikely(driver->embedded.now >= queue->due)) {
			expire(queue, driver->embedded.now);
			advanced = true;
		}
		if (queue->source.outstanding == 0 && TAILQ_EMPTY(&queue->unended)) {
			fw_accelerator_remove_source(node->accelerator, &queue->source);
			LIST_REMOVE(queue, among_busy);
			queue->busy = false;
		} else {
			driver->advance_at = FW_MIN(driver->advance_at, queue->due);
		}
	}
	return advanced;
}
