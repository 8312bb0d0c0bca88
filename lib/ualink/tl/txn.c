/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps the pool of transaction buffers, and checks and answers requests, on a worker. */
#include "ualink/tl/txn.h"

#include <assert.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "ualink/tl/stream.h"

/*
 * For all the fields that pacing lets a stream hold, should they turn out to have no credits, and
 * for a few runs that the parser opens in vain.
 */
#define SPARE_BUFFERS 464
/* Besides as many bytes as the buffers have. */
#define SPARE_SLABS 4
#define HUGE_PAGE ((size_t)2 << 20)
#define KEY_ROLL_QUERY 2 /* the one WriteMsg that is answered with data */

_Static_assert(2 * (FW_TL_STREAM_FLITS + FW_HALF) < SPARE_BUFFERS, "a stream's fields fit");

static size_t
in_huge_pages(size_t bytes)
{
	return (bytes + HUGE_PAGE - 1) & -HUGE_PAGE;
}

static size_t
buffer_bytes(const struct fw_txn_pool *pool)
{
	return in_huge_pages(pool->capacity * sizeof(*pool->buffers));
}

static size_t
slab_bytes(const struct fw_txn_pool *pool)
{
	return in_huge_pages(pool->slabs.capacity * sizeof(*pool->slabs.slabs));
}

/* The stack, and then the buffers and the slabs in whole huge pages. */
static size_t
reserved_bytes(const struct fw_txn_pool *pool)
{
	return pool->capacity * sizeof(*pool->stack) + HUGE_PAGE + buffer_bytes(pool) +
	       slab_bytes(pool);
}

int
fw_txn_pool_init(struct fw_txn_pool *pool, size_t capacity, struct fw_error *error)
{
	uint8_t *past_stack;

	*pool = (struct fw_txn_pool){
		.capacity = capacity + SPARE_BUFFERS,
		.slabs.capacity = capacity * FW_BLOCK / FW_SLAB_BYTES + SPARE_SLABS,
	};
	pool->top = pool->stack = fw_reserve(reserved_bytes(pool), error);
	if (pool->stack == NULL)
		return -1;
	past_stack = (uint8_t *)(pool->stack + pool->capacity);
	pool->buffers = (struct fw_txn *)(past_stack + -(uintptr_t)past_stack % HUGE_PAGE);
	pool->slabs.slabs = (struct fw_slab *)((uint8_t *)pool->buffers + buffer_bytes(pool));
	return 0;
}

void
fw_txn_pool_free(struct fw_txn_pool *pool)
{
	fw_unreserve((void *)pool->stack, reserved_bytes(pool));
}

void
fw_txn_pool_use_huge_pages(const struct fw_txn_pool *pool)
{
	madvise(pool->buffers, buffer_bytes(pool) + slab_bytes(pool), MADV_HUGEPAGE);
}

void
fw_txn_pool_extend(struct fw_txn_pool *pool)
{
	assert(pool->touched < pool->capacity);
	fw_txn_put(pool, &pool->buffers[pool->touched++]);
}

const char *
fw_command_name(uint8_t command)
{
	static const char *const names[] = {
		[FW_READ] = "Read",
		[FW_WRITE] = "Write",
		[FW_WRITE_FULL] = "WriteFull",
		[FW_WRITE_MSG] = "WriteMsg",
		[FW_ATOMIC_R] = "AtomicR",
		[FW_ATOMIC_NR] = "AtomicNR",
	};

	return command < FW_COUNT(names) ? names[command] : NULL;
}

const char *
fw_status_name(uint8_t status)
{
	static const char *const names[] = {
		[FW_STATUS_OK] = "ok",
		[FW_STATUS_TARGET_ABORT] = "target abort",
		[FW_STATUS_DECODE_ERROR] = "decode error",
		[FW_STATUS_PROTECTION_VIOLATION] = "protection violation",
		[FW_STATUS_TIMEOUT] = "completion timeout",
	};

	return status < FW_COUNT(names) && names[status] != NULL ? names[status]
								 : "reserved status";
}

static bool
is_vendor_command(uint8_t command)
{
	return (command >= 0x08 && command <= 0x0f) || (command >= 0x2c && command <= 0x2f) ||
	       (command >= 0x3c && command <= 0x3f);
}

const char *
fw_request_fault(const struct fw_txn_header *request, bool secure)
{
	uint8_t command = request->command;

	if (fw_command_name(command) == NULL)
		return is_vendor_command(command) ? NULL : "reserved command";
	if (fw_command_is_atomic(command))
		return request->beats == 1 ? NULL : "an atomic carries more than one beat";
	if (command == FW_READ && request->read_beats != 0)
		return "a read has BEATS set";
	if (command == FW_WRITE_MSG || secure)
		return NULL;
	if (request->address % FW_BLOCK + request->length > FW_BLOCK)
		return "a request crosses a 256-byte block";
	if (command == FW_WRITE_FULL && (request->address | request->length) % FW_BEAT != 0)
		return "a WriteFull is not whole aligned beats";
	if (command != FW_READ &&
	    request->beats != fw_beats_touched(request->address, request->length))
		return "a write's BEATS does not match its address and length";
	return NULL;
}

unsigned int
fw_response_beats(const struct fw_txn_header *request)
{
	if (request->command == FW_READ)
		return fw_beats_touched(request->address, request->length);
	if (request->command < FW_FIRST_WITH_DATA)
		return request->read_beats + 1;
	return request->command == FW_ATOMIC_R ||
	       (request->command == FW_WRITE_MSG && request->meta == KEY_ROLL_QUERY);
}

void
fw_txn_answer(struct fw_txn *txn, enum fw_status status)
{
	const struct fw_txn_header request = txn->header;
	unsigned int beats = fw_response_beats(&request);

	memset(txn->auth_tag, 0, sizeof(txn->auth_tag));
	txn->header = (struct fw_txn_header){
		.kind = FW_RESPONSE,
		.src = request.dst,
		.dst = request.src,
		.tag = request.tag,
		.vc = request.vc,
		.beats = beats,
		.halves = 2 * beats,
		.status = status,
		.last = beats > 0,
		.has_source = true,
		.traffic_class = request.traffic_class,
	};
	if (fw_unlikely(status != FW_STATUS_OK))
		memset(txn->payload, 0xff, beats * FW_BEAT);
}
