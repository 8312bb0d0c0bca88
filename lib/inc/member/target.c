/* SPDX-License-Identifier: Apache-2.0 */
/* Applies multicast writes and atomics to an accelerator's memory, on its worker. */
#include "inc/member/target.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "endpoint/completer.h"
#include "inc/member/member.h"
#include "inc/protocol.h"

#define MOST_RECORDS (FW_MAX_COLLECTIVES * FW_MAX_ACCELERATORS)

/* The latest attempt in one of a caller's places for a call. */
struct record {
	uint16_t port;	  /* FW_NO_PORT if it has no window */
	uint64_t applied; /* the `first_attempt` of the last atomic */
	struct fw_message invitation;
};

struct fw_target {
	struct fw_service service;
	struct fw_accelerator *accelerator;
	struct fw_fifo records;
	uint32_t last_used;
};

/* A stale one may close a window that is in use. That costs the caller only another attempt. */
static void
take_invitation(struct fw_target *target, const struct fw_message *invitation, uint16_t port)
{
	const struct fw_multicast *multicast = &invitation->multicast;
	struct record *own = NULL;

	for (uint32_t index = 0; index < target->records.count; index++) {
		struct record *record = fw_fifo_at(&target->records, index);
		const struct fw_message *earlier = &record->invitation;

		if ((record->port == port && earlier->handle == invitation->handle) ||
		    (earlier->signature.root == invitation->signature.root &&
		     earlier->multicast.incarnation != multicast->incarnation))
			record->port = FW_NO_PORT;
		if (earlier->multicast.incarnation == multicast->incarnation &&
		    earlier->number == invitation->number)
			own = record;
	}
	if (own == NULL) {
		fw_fifo_drop(&target->records, target->records.count == MOST_RECORDS);
		own = memset(fw_fifo_push(&target->records), 0, sizeof(*own));
	}
	if (multicast->attempt >= own->invitation.multicast.attempt)
		*own = (struct record){port, own->applied, *invitation};
}

static struct record *
find_window(struct fw_target *target, uint16_t port, uint32_t handle)
{
	for (uint32_t left = target->records.count; left > 0; left--, target->last_used++) {
		struct record *record;

		target->last_used %= target->records.count;
		record = fw_fifo_at(&target->records, target->last_used);
		if (record->port == port && record->invitation.handle == handle)
			return record;
	}
	return NULL;
}

static void
request_for_memory(struct fw_txn *txn, const struct fw_signature *signature, uint64_t address,
		   const uint8_t *data, uint32_t length)
{
	if (signature->type == FW_MULTICAST_WRITE)
		memcpy(fw_request_write(txn, address, length), data, length);
	else
		fw_request_atomic(
			txn, address,
			&(struct fw_atomic){
				signature->atomic_op, signature->atomic_bytes, fw_load64(data),
				fw_load64(data + offsetof(struct fw_atomic_operands, compare)),
				false});
}

static enum fw_status
take_write(struct fw_target *target, const struct fw_txn *request, uint32_t index)
{
	struct fw_accelerator *accelerator = target->accelerator;
	const struct fw_txn_header *header = &request->header;
	struct record *record = find_window(target, request->credit.port,
					    fw_get_bits(header->address, FW_WINDOW_HANDLE));
	const uint64_t at = fw_txn_address_at(request, index) % FW_SENDERS_HANDLE;
	struct fw_txn access = {
		.header = {.src = header->src, .dst = header->dst, .vc = header->vc}};
	uint32_t length;

	if (record == NULL || at >= fw_signature_part_bytes(&record->invitation.signature))
		return FW_STATUS_TARGET_ABORT;
	length = FW_MIN(fw_signature_part_bytes(&record->invitation.signature) - at, FW_BLOCK);
	if (header->length != fw_whole_beats(length))
		return FW_STATUS_TARGET_ABORT;
	if (record->applied == record->invitation.multicast.first_attempt)
		return FW_STATUS_OK;
	request_for_memory(&access, &record->invitation.signature, record->invitation.address + at,
			   fw_txn_data_at(request, index), length);
	if (accelerator->observer != NULL)
		accelerator->observer->see(accelerator->observer, &access);
	fw_complete(&accelerator->memory, &access);
	if (record->invitation.signature.type == FW_MULTICAST_ATOMIC &&
	    access.header.status == FW_STATUS_OK)
		record->applied = record->invitation.multicast.first_attempt;
	return access.header.status;
}

static bool
is_invitation(const struct fw_txn *request, struct fw_message *message)
{
	return request->header.command == FW_INC_MESSAGE && fw_message_read(request, message) &&
	       message->kind == FW_MESSAGE_INVITE && fw_is_multicast(message->signature.type) &&
	       fw_signature_fault(&message->signature, 1, message->address) == NULL &&
	       message->stripe_count == 1;
}

enum fw_status
fw_target_serve(struct fw_target *target, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	enum fw_status status = FW_STATUS_OK;
	struct fw_message message;

	/* A collective key opens no memory but the buffers that a member lends. */
	if (header->src != header->dst || target->accelerator->endpoint.keys != NULL)
		return FW_STATUSES;
	if (is_invitation(request, &message)) {
		take_invitation(target, &message, request->credit.port);
		return FW_STATUS_OK;
	}
	if (!fw_is_window_write(header) || !(header->address & FW_SENDERS_HANDLE))
		return FW_STATUSES;
	for (uint32_t index = 0; index < fw_txn_count(request) && status == FW_STATUS_OK; index++)
		status = take_write(target, request, index);
	return status;
}

static void
serve(struct fw_service *service, struct fw_txn *request)
{
	const enum fw_status status =
		fw_target_serve(FW_CONTAINER(service, struct fw_target, service), request);

	fw_txn_answer(request, status == FW_STATUSES ? FW_STATUS_TARGET_ABORT : status);
}

static fw_time
poll(struct fw_service *service FW_UNUSED)
{
	return FW_NEVER;
}

struct fw_target *
fw_target_create(struct fw_accelerator *accelerator)
{
	struct fw_target *target = fw_calloc(1, sizeof(*target));

	*target = (struct fw_target){.service = {.serve = serve, .poll = poll},
				     .accelerator = accelerator,
				     .records = FW_FIFO_OF(struct record)};
	accelerator->service = &target->service;
	return target;
}

void
fw_target_destroy(struct fw_target *target)
{
	if (target == NULL)
		return;
	if (target->accelerator->service == &target->service)
		target->accelerator->service = NULL;
	fw_fifo_free(&target->records);
	free(target);
}
