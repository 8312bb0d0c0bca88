/* SPDX-License-Identifier: Apache-2.0 */
/* Reads, writes and atomics, cut into transactions at the edges of blocks. */
#include <inttypes.h>

#include "client/client.h"
#include "endpoint/completer.h"

#define CHANNEL 0

static const char *const operation_names[] = {
	[FW_OPERATION_READ] = "read from",
	[FW_OPERATION_WRITE] = "write to",
	[FW_OPERATION_ATOMIC] = "atomic on",
};

bool
fw_has_link(const struct flitway_node *node)
{
	const struct fw_node *own = &node->accelerator->node;

	for (uint32_t index = 0; index < own->link_count; index++) {
		if (own->links[index].up)
			return true;
	}
	return false;
}

/* The bytes of the transfer from `address` to the end of its block. */
static unsigned int
piece_length(const struct fw_transfer *transfer, uint64_t address)
{
	return FW_MIN(FW_BLOCK - address % FW_BLOCK,
		      transfer->address + transfer->length - address);
}

static void
build_next(struct flitway_request *request, struct fw_txn *txn)
{
	struct fw_transfer *transfer = &request->transfer;
	const uint64_t address = transfer->address + transfer->issued;
	const unsigned int length = piece_length(transfer, address);

	if (request->operation == FW_OPERATION_READ)
		fw_request_read(txn, address, length);
	else if (request->operation == FW_OPERATION_WRITE)
		memcpy(fw_request_write(txn, address, length),
		       (const uint8_t *)transfer->data + transfer->issued, length);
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
	} else if (status == FW_STATUS_TIMEOUT && fw_has_link(request->node)) {
		outcome = FLITWAY_MISSING;
		cause = "it is not running, or did not answer in time";
	} else if (status == FW_STATUS_TIMEOUT) {
		outcome = FLITWAY_NO_SWITCH;
		cause = "the switch was lost";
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

static void
end_if_answered(struct flitway_request *request)
{
	if (request->transfer.issued == request->transfer.length &&
	    request->transfer.outstanding == 0)
		fw_request_end(request);
}

/* What has not been issued of a request that failed never will be. */
static void
abandon(struct fw_lane *lane, struct flitway_request *request)
{
	if (request->transfer.issued < request->transfer.length)
		TAILQ_REMOVE(&lane->unissued, request, queued);
	request->transfer.issued = request->transfer.length;
}

static bool
issue(struct fw_source *source)
{
	struct fw_lane *lane = FW_CONTAINER(source, struct fw_lane, source);
	struct flitway_request *request = TAILQ_FIRST(&lane->unissued);
	struct fw_accelerator *accelerator = lane->node->accelerator;
	const struct fw_pod *pod = lane->node->pod;
	struct fw_txn *txn;

	if (request == NULL ||
	    fw_accelerator_begin(accelerator, lane->id, CHANNEL, &txn) != FW_ROOM)
		return false;
	build_next(request, txn);
	request->transfer.outstanding++;
	if (request->transfer.issued == request->transfer.length)
		TAILQ_REMOVE(&lane->unissued, request, queued);
	/* By then a transaction has been answered, or never will be. */
	source->timeout = FW_MIN(request->timeout, 2 * pod->lifetime + pod->outage);
	fw_accelerator_submit(accelerator, source, txn, (uintptr_t)request);
	return true;
}

static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the cookie was this pointer. */
	struct flitway_request *request = (void *)(uintptr_t)completion->cookie;

	take_answer(request, completion->address, completion->status, completion->data);
	if (fw_unlikely(request->status != FLITWAY_OK))
		abandon(FW_CONTAINER(source, struct fw_lane, source), request);
	request->transfer.outstanding--;
	end_if_answered(request);
}

/* No route leads back to this accelerator, so its completer is asked directly. */
static void
serve_here(struct flitway_request *request)
{
	while (request->transfer.issued < request->transfer.length &&
	       request->status == FLITWAY_OK) {
		struct fw_txn txn = {0};
		uint64_t named;

		build_next(request, &txn);
		named = txn.header.address;
		fw_complete(&request->node->accelerator->memory, &txn);
		take_answer(request, named, txn.header.status, txn.payload);
	}
	fw_request_end(request);
}

void
fw_transfer_launch(struct flitway_request *request)
{
	struct flitway_node *node = request->node;
	const int rank = request->transfer.rank;
	struct fw_lane *lane = &node->lanes[rank];

	if (rank == node->rank || request->transfer.length == 0) {
		serve_here(request);
		return;
	}
	fw_touch_accelerator(node);
	if (!lane->busy) {
		*lane = (struct fw_lane){
			.source = {.issue = issue, .complete = complete},
			.node = node,
			.id = fw_config_of_rank(node, rank)->id,
			.busy = true,
		};
		TAILQ_INIT(&lane->unissued);
		LIST_INSERT_HEAD(&node->busy_lanes, lane, among_busy);
		fw_accelerator_add_source(node->accelerator, &lane->source);
	}
	TAILQ_INSERT_TAIL(&lane->unissued, request, queued);
}

/* With every link down, nothing is worth waiting for, unless the pod allows for an outage. */
static void
give_up(struct fw_lane *lane)
{
	for (struct flitway_request *request; (request = TAILQ_FIRST(&lane->unissued)) != NULL;) {
		fail(request, request->transfer.address, FW_STATUS_TIMEOUT);
		abandon(lane, request);
		end_if_answered(request);
	}
	lane->source.timeout = 0;
	fw_touch_accelerator(lane->node);
}

bool
fw_transfers_advance(struct flitway_node *node)
{
	const bool cut_off =
		!LIST_EMPTY(&node->busy_lanes) && node->pod->outage == 0 && !fw_has_link(node);

	for (struct fw_lane *lane = LIST_FIRST(&node->busy_lanes), *next; lane != NULL;
	     lane = next) {
		next = LIST_NEXT(lane, among_busy);
		if (cut_off)
			give_up(lane);
		if (lane->source.outstanding == 0 && TAILQ_EMPTY(&lane->unissued)) {
			fw_accelerator_remove_source(node->accelerator, &lane->source);
			LIST_REMOVE(lane, among_busy);
			lane->busy = false;
		}
	}
	return cut_off;
}

static int
check(const struct flitway_node *node, enum fw_operation operation,
      const struct fw_transfer *transfer)
{
	if (node == NULL)
		return fw_report_null("node");
	if (operation != FW_OPERATION_ATOMIC && transfer->data == NULL && transfer->length > 0)
		return fw_report_null("data");
	if (transfer->address > FW_REGIONS_END ||
	    transfer->length > FW_REGIONS_END - transfer->address)
		return fw_report(FLITWAY_INVALID,
				 "%" PRIu64 " bytes at 0x%" PRIx64 " do not lie below 2^56",
				 transfer->length, transfer->address);
	return fw_check_rank(node, transfer->rank);
}

static int
submit(struct flitway_node *node, enum fw_operation operation, struct fw_transfer transfer,
       struct flitway_request **handle)
{
	const struct flitway_request request = {
		.node = node, .operation = operation, .transfer = transfer};

	if (check(node, operation, &transfer) < 0)
		return fw_request_refuse(handle, FLITWAY_INVALID);
	return fw_request_submit(&request, handle);
}

int
flitway_read(struct flitway_node *node, int rank, uint64_t address, void *data, size_t length,
	     struct flitway_request **request)
{
	const struct fw_transfer read = {
		.rank = rank, .address = address, .length = length, .data = data};

	return submit(node, FW_OPERATION_READ, read, request);
}

int
flitway_write(struct flitway_node *node, int rank, uint64_t address, const void *data,
	      size_t length, struct flitway_request **request)
{
	const struct fw_transfer write = {
		.rank = rank, .address = address, .length = length, .data = (void *)data};

	return submit(node, FW_OPERATION_WRITE, write, request);
}

int
flitway_atomic(struct flitway_node *node, int rank, uint64_t address, size_t bytes,
	       enum flitway_atomic_op op, uint64_t value, uint64_t compare, uint64_t *old,
	       struct flitway_request **request)
{
	struct fw_transfer word = {.rank = rank, .address = address, .length = bytes, .data = old};

	if (fw_read_atomic(address, bytes, op, value, compare, &word.atomic) < 0)
		return fw_request_refuse(request, FLITWAY_INVALID);
	word.atomic.fetch = old != NULL;
	return submit(node, FW_OPERATION_ATOMIC, word, request);
}
