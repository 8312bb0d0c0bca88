/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Collectives on the wire. This is flitway's own layout, on a vendor command, and all of it is
 * here.
 *
 * Engines and members tell each other of a collective in messages. Its data moves in ordinary reads
 * and writes of a window: a range of addresses that the receiver lends to that collective alone.
 * An engine has no ID. What it exchanges with a neighbour has SRC equal to DST, and never goes on.
 */
#pragma once

#include "inc/member.h"

#define FW_INC_MESSAGE 0x2c /* a vendor write */
#define FW_STATUS_BUSY 9    /* a reserved status, in answer to a message only */
/* Another, in answer to a read: these beats are no input, but the result that has replaced it. */
#define FW_STATUS_FINISHED 10

/* An address in a window. */
#define FW_WINDOW_HANDLE 55, 36
#define FW_WINDOW_OFFSET 35, 0
#define FW_HANDLES (1 << 20)

/* An engine works on chunks. Each has this much of a window, since a partial result may be wider.
 */
#define FW_CHUNK 1024
#define FW_CHUNK_STRIDE 4096

/* On the ring, an offset is that of a block, with this bit once the block is a finished result. */
#define FW_RING_FINISHED (UINT64_C(1) << 35)

enum fw_message_kind {
	/* Toward the top of the tree. */
	FW_MESSAGE_JOIN,  /* all below the sender have come; or, with an outcome, never will */
	FW_MESSAGE_LEAVE, /* the sender has joined, and now gives up */
	/* Away from it. */
	FW_MESSAGE_INVITE, /* join this primitive */
	FW_MESSAGE_END,
	/* Between members. */
	FW_MESSAGE_READY, /* here is my window */
	FW_MESSAGE_ABORT,
	FW_MESSAGE_PROBE,     /* only its response matters */
	FW_MESSAGE_ROLL_CALL, /* goes round the ring twice; `rank` counts its hops */
	/* Along a tree, in any direction. */
	FW_MESSAGE_SUMMONS, /* a member is waiting here: join it, or say why not */
	FW_MESSAGE_VERDICT, /* this attempt is lost, or the call has ended; also between members */
	/* From a member that is about to leave: calls from `number` to `done_before` succeeded. */
	FW_MESSAGE_FAREWELL,
};

enum fw_message_flags {
	/* Of JOIN and SUMMONS. */
	FW_FLAG_SUMMON = 1 << 0,      /* the others may be waiting on another tree */
	FW_FLAG_LAST_RESORT = 1 << 1, /* drained links will do */
	FW_FLAG_UNTOUCHED = 1 << 2,   /* no data has gone to or from the culprit */
	FW_FLAG_HOLDS = 1 << 3,	      /* a member has some of the result */
	/* Of VERDICT. */
	FW_FLAG_BLAMES = 1 << 4,      /* it is the culprit's own link that failed */
	FW_FLAG_ABSENT = 1 << 5,      /* and it had yet to join */
	FW_FLAG_REKEYED = 1 << 6,     /* no link has failed, but a tunnel has begun anew */
	FW_FLAG_KEYS_DIFFER = 1 << 7, /* or has been refused */
};

/* Where a group's calls stand at a member, for one that has started again. */
struct fw_standing {
	uint64_t done_before; /* the last call that succeeded, plus one */
	uint64_t broken_from; /* the calls from here up to `resume_at` were meant for its last life
			       */
	uint64_t resume_at;
};

/* What all members must agree on. Parts that the type does not use are zero. */
struct fw_signature {
	uint64_t count;
	uint64_t order; /* a hash of the members' IDs in rank order */
	uint64_t seed;
	uint16_t root; /* an ID; of a primitive, the caller's */
	uint8_t type, dtype, op, rounding;
	uint8_t atomic_op, atomic_bytes;
};

/* Little-endian, without padding. `members` travels only in JOIN, INVITE and SUMMONS. */
struct fw_message {
	uint8_t kind;
	uint8_t outcome;
	uint16_t culprit; /* an ID */
	uint16_t rank; /* the lowest at or below the sender: children are combined in this order */
	uint16_t window; /* chunks that the sender can have under way */
	uint32_t handle; /* of the sender's window; in END, of the receiver's */
	uint16_t top;	 /* the switch at the top of the tree, by its ID */
	uint16_t salt;	 /* picks among parallel links */
	uint64_t key;	 /* names the call; to an engine, one attempt at one stripe */
	union {
		struct {
			uint64_t timeout;     /* nanoseconds */
			uint32_t first_chunk; /* of this stripe, in each part */
			uint32_t held_chunks; /* of the stripe, that need not be done again */
			uint64_t bytes;	      /* of the stripe */
		};
		struct fw_standing standing; /* VERDICT and FAREWELL, from a member */
	};
	union {
		uint64_t group;	  /* its name */
		uint64_t address; /* of a primitive */
	};
	union {
		struct fw_signature signature;
		uint64_t successes; /* VERDICT: of the group's calls so far */
	};
	struct fw_mismatch mismatch; /* until there is one, `other` is whose signature this is */
	uint64_t number;	     /* of the call, in its group */
	uint32_t ballot;	     /* of the tree */
	uint8_t stripe;
	uint8_t flags;
	uint8_t patience; /* with a link that is down, as a level of lb/link_map.h */
	uint8_t reserved;
	struct fw_id_set members;
};

_Static_assert(sizeof(struct fw_message) == FW_BLOCK, "a message is one transaction");

/* The data of a multicast atomic. */
struct fw_atomic_operands {
	uint64_t value, compare;
};

static inline uint64_t
fw_window_address(uint32_t handle, uint64_t offset)
{
	return FW_WINDOW_SPACE | (uint64_t)fw_put_bits(handle, FW_WINDOW_HANDLE) | offset;
}

static inline bool
fw_message_has_members(enum fw_message_kind kind)
{
	return kind == FW_MESSAGE_JOIN || kind == FW_MESSAGE_INVITE || kind == FW_MESSAGE_SUMMONS;
}

static inline uint64_t
fw_message_first_byte(const struct fw_message *message)
{
	return (uint64_t)message->first_chunk * FW_CHUNK;
}

/* Ballots wrap. */
static inline bool
fw_ballot_is_later(uint32_t ballot, uint32_t other)
{
	return (int32_t)(ballot - other) > 0;
}

/* Windows take whole beats, so that every request can be short. The receiver ignores the padding.
 */
static inline uint32_t
fw_whole_beats(uint32_t length)
{
	return (length + FW_BEAT - 1) / FW_BEAT * FW_BEAT;
}

/* Chunks take turns between the parts, so that all links are busy. Parts are in order of ID. */
static inline uint32_t
fw_engine_parts(enum fw_collective_type type, uint32_t ranks)
{
	return type == FW_REDUCE_SCATTER || type == FW_ALL_GATHER ? ranks : 1;
}

/* These fill in a request as ualink/request.h does. */
void fw_request_message(struct fw_txn *txn, const struct fw_message *message);
void fw_request_window_write(struct fw_txn *txn, uint64_t address, const uint8_t *data,
			     uint32_t length);

/* False if the request is not a whole message. */
bool fw_message_read(const struct fw_txn *txn, struct fw_message *message);

/* Whether a request is a read or write of a window, in whole beats. */
bool fw_is_window_access(const struct fw_txn_header *request);

/* As fw_txn_answer(), but FW_STATUS_FINISHED is no failure, and keeps its beats. */
static inline void
fw_window_answer(struct fw_txn *txn, enum fw_status status)
{
	fw_txn_answer(txn, status == FW_STATUS_FINISHED ? FW_STATUS_OK : status);
	txn->header.status = status;
}

FW_INLINE void
fw_copy_block(uint8_t *to, const uint8_t *from, uint32_t length)
{
	if (fw_likely(length == FW_BLOCK))
		fw_copy_fixed(to, from, FW_BLOCK);
	else
		memcpy(to, from, length);
}

/* Copies data into a transaction's beats, and pads the last with zeros. */
void fw_fill_beats(struct fw_txn *txn, const uint8_t *data, uint32_t length);

/* When so many eighths of a timeout have passed. Those nearest a fault give up first, and name it.
 */
static inline fw_time
fw_eighths_after(fw_time since, fw_time timeout, unsigned int eighths)
{
	return timeout > 100 * FW_MAX_TIME ? FW_NEVER : since + timeout / 8 * eighths + 1;
}
