/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A transaction is a request or a response: a descriptor in one cache line, and behind it the
 * buffer for its data. One worker has it at a time.
 */
#pragma once

#include "base/bytes.h"
#include "ualink/tl/slab.h"

#define FW_BLOCK 256 /* no transaction crosses one */
#define FW_BEAT 64
#define FW_HALF 32
#define FW_MAX_BEATS (FW_BLOCK / FW_BEAT)
#define FW_CHANNELS 4
#define FW_TAGS 2048
#define FW_ADDRESS_BITS 57
#define FW_AUTH_TAG 8

enum fw_txn_kind {
	FW_REQUEST,
	FW_RESPONSE,
	FW_TXN_KINDS,
};

#define FW_ALL_KINDS ((1 << FW_TXN_KINDS) - 1) /* as a set */

enum fw_command {
	FW_READ = 0x03,
	FW_FIRST_WITH_DATA = 0x20,
	FW_WRITE = 0x28,
	FW_WRITE_FULL = 0x29,
	FW_WRITE_MSG = 0x2a,
	FW_ATOMIC_R = 0x30,
	FW_ATOMIC_NR = 0x32,
};

enum fw_status {
	FW_STATUS_OK = 0,
	FW_STATUS_TARGET_ABORT = 2,
	FW_STATUS_DECODE_ERROR = 3,
	FW_STATUS_PROTECTION_VIOLATION = 6,
	FW_STATUS_TIMEOUT = 8,
	FW_STATUSES = 16,
};

#define FW_READ_ALL_BYTES 0xff /* a read's ATTR */
#define FW_NO_PORT UINT16_MAX

/* Extensions, for collectives: addresses that are no memory's, and the tags that
 * an accelerator leaves to its switch when it addresses itself. */
#define FW_WINDOW_SPACE (UINT64_C(1) << 56)
#define FW_FIRST_ENGINE_TAG 1024

/* Extensions, for recovery: a message, and the last mebibyte of addresses. */
#define FW_HELLO_META 0xf0
#define FW_HELLO_NONCE_OFFSET 16
#define FW_DEDUP_SPACE ((UINT64_C(1) << FW_ADDRESS_BITS) - (1 << 20))

/* The credits that a transaction holds, of the link that it came by. */
struct fw_txn_credit {
	uint16_t port; /* of the node; FW_NO_PORT if the transaction began here */
	uint8_t kind;
	uint8_t credit_pool;
	uint8_t beats;
};

/* What travels in a control field. */
struct fw_txn_header {
	uint64_t address; /* request: a multiple of four */
	uint16_t src, dst, tag;
	union {
		uint16_t length; /* request: bytes, a multiple of four */
		uint16_t token;	 /* response: see token.h; zero in plain UALink */
	};
	uint8_t kind;
	uint8_t vc;
	uint8_t beats;	  /* of data that it carries */
	uint8_t halves;	  /* of data and byte enables */
	uint8_t poisoned; /* bit n: beat n */
	uint8_t command, asi, attr, meta;
	uint8_t read_beats; /* request without data: its BEATS field */
	uint8_t status;
	uint8_t offset; /* read response: its first beat, counted from the request's */
	bool last : 1;
	bool has_source : 1; /* response: `src` is known */
	bool may_wait : 1; /* response: nobody waits for it; see coalescing.h. It does not travel */
	uint8_t run_length;  /* zero for a single transaction; see run.h */
	uint8_t credit_pool; /* of the credits that it is sent with */
	uint8_t traffic_class;
};

typedef uint64_t fw_run_item;

struct fw_txn {
	struct fw_txn_header header;
	struct fw_txn *next;
	fw_time queued_at;
	struct fw_txn_credit credit;
	uint16_t output;      /* the port that it leaves by */
	struct fw_slab *slab; /* of a run; NULL if it has no data */
	union {
		/* Its beats, and directly after them the byte enables: the order of the wire. */
		uint8_t payload[FW_BLOCK + FW_HALF];
		fw_run_item items[38]; /* of a run: see run.h */
	};
	uint8_t auth_tag[FW_AUTH_TAG]; /* on a secure link; zeros if it travels in clear */
	uint16_t own_tag;	       /* of an accelerator's request, whose header may hide it */
} FW_ALIGNED;

_Static_assert(sizeof(struct fw_txn_header) == 32, "a header is copied in one move");
_Static_assert(offsetof(struct fw_txn, payload) == FW_CACHE_LINE, "the descriptor is one line");

/* The transactions that a descriptor stands for. */
FW_INLINE uint32_t
fw_txn_count(const struct fw_txn *txn)
{
	return FW_MAX(txn->header.run_length, 1);
}

/* All zero is an empty list. */
struct fw_txn_list {
	struct fw_txn *head, *tail;
	uint32_t count; /* of transactions, so a run counts as many */
};

/* The body may move `txn` to another list. */
#define FW_TXN_FOREACH(txn, list)                              \
	for (struct fw_txn * (txn) = (list)->head, *following; \
	     (txn) != NULL && (following = (txn)->next, true); (txn) = following)

FW_INLINE void
fw_txn_append(struct fw_txn_list *list, struct fw_txn *txn)
{
	txn->next = NULL;
	if (list->head == NULL)
		list->head = txn;
	else
		list->tail->next = txn;
	list->tail = txn;
	list->count += fw_txn_count(txn);
}

/* The list must not be empty. */
FW_INLINE struct fw_txn *
fw_txn_pop(struct fw_txn_list *list)
{
	struct fw_txn *txn = list->head;

	list->head = txn->next;
	list->count -= fw_txn_count(txn);
	return txn;
}

/* Moves all of `from` to the end of `to`. */
FW_INLINE void
fw_txn_splice(struct fw_txn_list *to, struct fw_txn_list *from)
{
	if (from->head == NULL)
		return;
	if (to->head == NULL)
		to->head = from->head;
	else
		to->tail->next = from->head;
	to->tail = from->tail;
	to->count += from->count;
	*from = (struct fw_txn_list){0};
}

/*
 * Buffers and slabs for one thread. Its owner sizes it so that the buffers cannot run out; pages
 * cost when first used. The free buffers are in a stack, so the next is still in the cache.
 */
struct fw_txn_pool {
	struct fw_txn *buffers; /* these two do not change, so any thread may read them */
	size_t capacity;
	struct fw_txn **top FW_ALIGNED;
	struct fw_txn **stack;
	size_t touched;
	struct fw_slab_pool slabs;
};

int fw_txn_pool_init(struct fw_txn_pool *pool, size_t capacity, struct fw_error *error);
void fw_txn_pool_free(struct fw_txn_pool *pool);

/* Puts a buffer that has never been used on the stack. */
void fw_txn_pool_extend(struct fw_txn_pool *pool);

/* For a pool that is worth at least 4 MiB of memory. Call it before any buffer is used. */
void fw_txn_pool_use_huge_pages(const struct fw_txn_pool *pool);

static inline bool
fw_txn_pool_owns(const struct fw_txn_pool *pool, const struct fw_txn *txn)
{
	return (uintptr_t)txn - (uintptr_t)pool->buffers < pool->capacity * sizeof(*txn);
}

/* The buffer that the next fw_txn_get() will return. */
FW_INLINE struct fw_txn *
fw_txn_peek(struct fw_txn_pool *pool)
{
	if (fw_unlikely(pool->top == pool->stack))
		fw_txn_pool_extend(pool);
	return pool->top[-1];
}

/* Fetches a descriptor that will soon be taken. With many ports, the free ones are not cached. */
FW_INLINE void
fw_txn_pool_prefetch(const struct fw_txn_pool *pool)
{
	const struct fw_txn *later = pool->top[-FW_MIN(pool->top - pool->stack, 6)];

	fw_prefetch_to_write(later, 0);
	fw_prefetch_to_write(later, FW_CACHE_LINE);
}

/* It is no run. The rest of it is as it was left. */
FW_INLINE struct fw_txn *
fw_txn_get(struct fw_txn_pool *pool)
{
	struct fw_txn *txn = fw_txn_peek(pool);

	pool->top--;
	txn->header.run_length = 0;
	return txn;
}

FW_INLINE void
fw_txn_put(struct fw_txn_pool *pool, struct fw_txn *txn)
{
	*pool->top++ = txn;
}

#define FW_FIELD_COST 8

/* About the bytes that a transaction, or each of a run, takes on the wire. */
FW_INLINE uint32_t
fw_txn_cost(const struct fw_txn *txn)
{
	return txn->header.halves * FW_HALF + FW_FIELD_COST;
}

/* The 64-byte lines that these bytes touch. */
static inline unsigned int
fw_beats_touched(uint64_t address, unsigned int length)
{
	return (address % FW_BEAT + length + FW_BEAT - 1) / FW_BEAT;
}

static inline bool
fw_command_has_enables(uint8_t command)
{
	return command >= FW_FIRST_WITH_DATA && command != FW_WRITE_FULL;
}

static inline bool
fw_command_is_atomic(uint8_t command)
{
	return command == FW_ATOMIC_R || command == FW_ATOMIC_NR;
}

static inline bool
fw_txn_is_hello(const struct fw_txn_header *header)
{
	return header->kind == FW_REQUEST && header->command == FW_WRITE_MSG &&
	       header->meta == FW_HELLO_META;
}

/* Traffic with a switch's engine is so. It crosses one link, and is lost only with its session. */
static inline bool
fw_txn_is_self_addressed(const struct fw_txn_header *header)
{
	return header->src == header->dst && (header->kind == FW_REQUEST || header->has_source);
}

/* A hello or a read of a duplicate-detection table. Neither touches memory. */
static inline bool
fw_txn_is_recovery(const struct fw_txn_header *header)
{
	return fw_txn_is_hello(header) ||
	       (header->kind == FW_REQUEST && header->command == FW_READ &&
		header->address >= FW_DEDUP_SPACE);
}

/* Of a transaction that came by a secure link. */
static inline bool
fw_txn_is_sealed(const struct fw_txn *txn)
{
	return fw_load64(txn->auth_tag) != 0;
}

/* Bit n stands for byte n of the block. */
static inline uint8_t *
fw_txn_enables(struct fw_txn *txn)
{
	return txn->payload + txn->header.beats * FW_BEAT;
}

static inline const char *
fw_txn_kind_name(enum fw_txn_kind kind)
{
	return kind == FW_REQUEST ? "request" : "response";
}

/* "Read", "WriteFull" and so on; NULL for a vendor or reserved command. */
const char *fw_command_name(uint8_t command);
const char *fw_status_name(uint8_t status);

/* Which rule a request's header breaks, or NULL. On a secure link, low address bits are hidden. */
const char *fw_request_fault(const struct fw_txn_header *request, bool secure);

/* The beats that a request's response carries; zero for a write response. */
unsigned int fw_response_beats(const struct fw_txn_header *request);

/* Turns a request into its response, which keeps its credits. A failed read's beats are filled. */
void fw_txn_answer(struct fw_txn *txn, enum fw_status status);

/* Likewise, for a request that may be sealed. Its address is then hidden, so it gets no beats. */
static inline void
fw_txn_refuse(struct fw_txn *txn, enum fw_status status)
{
	if (fw_txn_is_sealed(txn))
		txn->header.command = FW_WRITE;
	fw_txn_answer(txn, status);
}
