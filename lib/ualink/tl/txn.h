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
	uint16_t output; /* the port that it leaves by */
	union {
		uint64_t short_field; /* that it came in, or a long one's top; or zero. See
					 encoder.h */
		struct fw_slab *slab; /* of a run; NULL if it has no data */
	};
	union {
		/* Its beats, and directly after them the byte enables: the order of the wire. */
		uint8_t payload[FW_BLOCK + FW_HALF];
		fw_run_item items[(FW_BLOCK + FW_HALF) / sizeof(fw_run_item)]; /* of a run */
	};
	uint8_t auth_tag[8]; /* on a secure link; zeros if it travels in clear */
	uint16_t own_tag;    /* of an accelerator's request, whose header may hide it */
} FW_ALIGNED;

_Static_assert(sizeof(struct fw_txn_header) == 32, "a header is copied in one move");
_Static_assert(offsetof(struct fw_txn, payload) == FW_CACHE_LINE, "the descriptor is one line");

/* All zero is an empty list. */
struct fw_txn_list {
	struct fw_txn *head, *tail;
	uint32_t count;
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
	list->count++;
}

/* The list must not be empty. */
FW_INLINE struct fw_txn *
fw_txn_pop(struct fw_txn_list *list)
{
	struct fw_txn *txn = list->head;

	list->head = txn->next;
	list->count--;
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

/* More buffers than the parser takes at once. */
#define FW_TXN_RUN 448

/*
 * Buffers for one thread. Its owner sizes it so that it cannot run out; pages cost when first used.
 * The free ones are in a stack, so that they can be fetched well before their turn.
 */
struct fw_txn_pool {
	struct fw_txn **free;	   /* the top. The stack grows downward */
	struct fw_txn **extend_at; /* from here on, less than a run of it may be filled in */
	struct fw_txn **stack;
	struct fw_txn *buffers;
	size_t capacity, listed;
};

int fw_txn_pool_init(struct fw_txn_pool *pool, size_t capacity, struct fw_error *error);
void fw_txn_pool_free(struct fw_txn_pool *pool);
void fw_txn_pool_extend(struct fw_txn_pool *pool);

/* For a pool that is worth at least 2 MiB of memory. Call it before any buffer is used. */
void fw_txn_pool_use_huge_pages(const struct fw_txn_pool *pool);

/* The next FW_TXN_RUN buffers, or as many as are left and then NULLs. To take some, move `free`. */
FW_INLINE struct fw_txn **
fw_txn_pool_run(struct fw_txn_pool *pool)
{
	if (fw_unlikely(pool->free >= pool->extend_at))
		fw_txn_pool_extend(pool);
	return pool->free;
}

/* The buffer that the next fw_txn_get() will return. */
FW_INLINE struct fw_txn *
fw_txn_peek(struct fw_txn_pool *pool)
{
	return *fw_txn_pool_run(pool);
}

FW_INLINE struct fw_txn *
fw_txn_get(struct fw_txn_pool *pool)
{
	struct fw_txn *txn = fw_txn_peek(pool);

	pool->free++;
	return txn;
}

FW_INLINE void
fw_txn_put(struct fw_txn_pool *pool, struct fw_txn *txn)
{
	*--pool->free = txn;
}

FW_INLINE void
fw_txn_prefetch_payload(const struct fw_txn *txn)
{
#pragma GCC unroll 4
	for (unsigned int beat = 0; beat < FW_MAX_BEATS; beat++)
		__builtin_prefetch(txn->payload + beat * FW_BEAT);
}

/* The descriptor and a block of data. It may be given NULL. */
FW_INLINE void
fw_txn_prefetch_to_write(const struct fw_txn *txn)
{
#pragma GCC unroll 5
	for (size_t at = 0; at < offsetof(struct fw_txn, payload) + FW_BLOCK; at += FW_CACHE_LINE)
		fw_prefetch_to_write(txn, at);
}

#define FW_FIELD_COST 8

/* About the bytes that a transaction takes on the wire. */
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
