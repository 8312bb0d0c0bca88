/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Collectives on the wire. This is flitway's own layout, on a vendor command, and all of it is
 * here. Members and engines both use it, each on its own worker.
 *
 * They tell each other of a collective in messages. Its data moves in ordinary writes to
 * a window: a range of addresses that the receiver lends to that collective alone. An engine has no
 * ID. What it exchanges with a neighbour has SRC equal to DST, and never goes on.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/random.h"
#include "inc/outcome.h"
#include "inc/tree.h"
#include "pod/pod.h"
#include "ualink/tl/request.h"

#define FW_INC_MESSAGE 0x2c /* a vendor write */
#define FW_STATUS_BUSY 9    /* a reserved status, in answer to a message only */

/* An address in a window. */
#define FW_WINDOW_HANDLE 55, 36
#define FW_WINDOW_OFFSET 35, 0
#define FW_HANDLES (1 << 20)

/* In an offset on a tree: the handle is the sender's, as the receiver has not yet named one. */
#define FW_SENDERS_HANDLE (UINT64_C(1) << 35)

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
	FW_MESSAGE_PROBE, /* are you there, and have you voted, or ended this call? */
	FW_MESSAGE_VOTE,  /* I have my result, and all that I sent has arrived */
	/* Along a tree, in any direction. */
	FW_MESSAGE_JOIN_REQUEST, /* a member is waiting here: join it, or say why not */
	FW_MESSAGE_RESULT, /* this attempt is lost, or the call has ended; also between members */
	/* Between members again. */
	FW_MESSAGE_LEAVE_GROUP, /* I am leaving, and these calls succeeded */
	FW_MESSAGE_CREDIT,	/* so many of your blocks have left the ring */
	/* Between a group's leader and each other member: see generation.h. */
	FW_MESSAGE_QUERY,
	FW_MESSAGE_STATUS,
	FW_MESSAGE_PENDING, /* the leader waits for the failed member */
	FW_MESSAGE_VIEW,
	/* Along a tree, in any direction. */
	FW_MESSAGE_GRANT, /* send your stream as far as this */
	/* Between members: see small.h. */
	FW_MESSAGE_FETCH, /* send me the result of this call */
	FW_MESSAGE_PIECE, /* of that result */
	FW_MESSAGE_KINDS,
};

enum fw_message_flags {
	/* Of JOIN and JOIN_REQUEST. */
	FW_FLAG_SOLICIT = 1 << 0,   /* the others may be waiting on another tree */
	FW_FLAG_EAGER = 1 << 1,	    /* the first `window` blocks follow without a grant */
	FW_FLAG_HAS_ENDED = 1 << 2, /* the root of this broadcast has not waited */
	FW_FLAG_UNSETTLED = 1 << 3, /* an earlier call is open, so the history may still change */
	/* Of GRANT. */
	FW_FLAG_REWIND = 1 << 0,    /* both streams begin at `from`, whatever was sent before */
	FW_FLAG_DELIVERED = 1 << 1, /* all members below the sender have all of their result */
	/* Of LEAVE. */
	FW_FLAG_GOES_ON = 1 << 3, /* the sending engine does, unless the top ends the call */
	/* Of RESULT. */
	FW_FLAG_SUSPECT = 1 << 3,     /* the link that it lacks is not known to be dead */
	FW_FLAG_MEMBER_LINK = 1 << 4, /* it is the failed member's own link that failed */
	FW_FLAG_ABSENT = 1 << 5,      /* and it had yet to join */
	FW_FLAG_REKEYED = 1 << 6,     /* no link has failed, but a tunnel has begun anew */
	FW_FLAG_KEYS_DIFFER = 1 << 7, /* or has been refused */
	/* Of VOTE. */
	FW_FLAG_NOT_YET = 1 << 0, /* in answer to a probe */
	/* Of PROBE. */
	FW_FLAG_OUT_OF_REACH = 1 << 0, /* I cannot reach the failed member */
	/* Of QUERY and STATUS. */
	FW_FLAG_STOP = 1 << 0,	/* stop your calls; or I have */
	FW_FLAG_WAITS = 1 << 1, /* I have a call, so tell me whom you wait for */
};

/* It names one state of one incarnation of a member. */
struct fw_nonce {
	uint64_t incarnation, serial;
};

/* The numbers of a group's calls go on at the next multiple of this when it is made again. */
#define FW_CALL_SERIES (UINT64_C(1) << 32)

/* No call succeeds anywhere while one is open that is so many before it, so the mask tells of all
 * in doubt. */
#define FW_DONE_CALLS 64

/* A group's latest calls that have succeeded. */
struct fw_done_calls {
	uint64_t before;  /* the last, plus one */
	uint64_t mask;	  /* bit n: the call that is n before the last */
	uint64_t count;	  /* of all, however old */
	uint64_t history; /* likewise; see fw_history_of() */
};

/* How far a group's calls have come at one member; or in a view, at all of them. */
struct fw_call_progress {
	struct fw_done_calls done;
	/* Later ones cannot succeed here. UINT64_MAX before a member's first generation. */
	uint64_t may_be_done_before;
	uint64_t resume_at; /* the first call that can go on in a new generation */
};

/* What all members must agree on. Parts that the type does not use are zero. */
struct fw_signature {
	uint64_t count;
	uint32_t order;	  /* a hash of the members' IDs in rank order; never zero */
	uint32_t history; /* of the earlier calls that have not failed at the caller */
	uint64_t seed;
	uint16_t root; /* an ID; of a primitive, the caller's */
	uint8_t type, dtype, op, rounding;
	union {
		uint8_t algorithm; /* that it really uses */
		uint8_t atomic_op;
	};
	uint8_t atomic_bytes;
};

/* Which attempt at a multicast this is. A caller counts them all from one. */
struct fw_multicast {
	uint64_t incarnation, attempt;
	uint64_t first_attempt; /* of its call, that may have reached a target */
};

#define FW_PIECE_BYTES 128
/* The most blocks that go without a grant. */
#define FW_EAGER_BLOCKS 512

/* Little-endian, without padding. An initialiser names no smaller member of a union, since the rest
 * of it would travel as the stack had it. Positions count the blocks of a stream: see layout.h. */
struct fw_message {
	uint8_t kind;
	uint8_t outcome;
	uint16_t failed_id; /* the member that the outcome names; after success, one that saw it */
	uint16_t rank; /* the lowest at or below the sender: children are combined in this order */
	uint16_t window; /* blocks that the sender has room for; in READY, see ring.h */
	uint32_t handle; /* of the sender's window; from an engine to a member, of the receiver's */
	uint8_t stripe, stripe_count;
	uint8_t flags;
	uint8_t waited; /* of the timeout already, in 256ths */
	uint64_t key;	/* names a generation's call, or to an engine one attempt at one stripe */
	union {
		struct {
			uint64_t timeout;  /* nanoseconds */
			uint32_t held;	   /* all below the sender have the results before this */
			uint32_t finished; /* before this, it sends results in place of inputs */
		};
		struct {
			uint32_t from, until;  /* GRANT; the first also in PIECE */
			uint32_t lacking_link; /* RESULT */
		};
		struct fw_nonce nonce; /* the member's, in QUERY, STATUS, PENDING and VIEW */
		uint64_t blocks;       /* CREDIT */
		fw_time idle_for;      /* VOTE, with FW_FLAG_NOT_YET */
	};
	union {
		uint64_t group;	  /* its name */
		uint64_t address; /* of a primitive */
	};
	union {
		struct {
			struct fw_signature signature;
			union {
				/* Until there is one, `other` is whose signature this is. */
				struct fw_mismatch mismatch;
				struct fw_multicast multicast;
			};
		};
		struct fw_call_progress progress; /* STATUS, VIEW and LEAVE_GROUP */
	};
	uint64_t number; /* of the call, in its group; of a multicast, its place at the caller */
	struct fw_tree_name tree;
	uint8_t detour;	   /* of the tree, that the link belongs to; or zero */
	uint8_t link_wait; /* for a link that is down, as a level of lb/lsdb.h */
	union {
		struct fw_id_set members; /* travels only in JOIN, INVITE and JOIN_REQUEST */
		uint8_t piece[FW_PIECE_BYTES];
	};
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
fw_is_multicast(enum fw_collective_type type)
{
	return type == FW_MULTICAST_WRITE || type == FW_MULTICAST_ATOMIC;
}

static inline bool
fw_message_has_members(enum fw_message_kind kind)
{
	return kind == FW_MESSAGE_JOIN || kind == FW_MESSAGE_INVITE ||
	       kind == FW_MESSAGE_JOIN_REQUEST;
}

/* Windows take whole beats, so that every request can be short. Padding is ignored. */
static inline uint32_t
fw_whole_beats(uint32_t length)
{
	return (length + FW_BEAT - 1) / FW_BEAT * FW_BEAT;
}

/* These fill in a request as ualink/request.h does. */
void fw_request_message(struct fw_txn *txn, const struct fw_message *message);
void fw_request_window_write(struct fw_txn *txn, uint64_t address, const uint8_t *data,
			     uint32_t length);

/* False if the request is not a whole message. */
bool fw_message_read(const struct fw_txn *txn, struct fw_message *message);

/* Whether a request is a write to a block of a window, in whole beats. */
static inline bool
fw_is_window_write(const struct fw_txn_header *request)
{
	return request->command == FW_WRITE_FULL && (request->address & FW_WINDOW_SPACE) &&
	       request->address % FW_BLOCK == 0 && !request->poisoned;
}

/* The most that a caller's deadline is put off by, so that the news of who is missing can come. */
#define FW_MOST_GRACE 4

/*
 * When a timeout has passed, and `grace` 32nds of it more. Those nearest a fault take the least, so
 * they give up first, and name it.
 */
static inline fw_time
fw_deadline(fw_time since, fw_time timeout, unsigned int grace)
{
	return timeout > 100 * FW_MAX_TIME ? FW_NEVER : since + timeout + timeout / 32 * grace;
}

/* How much of a timeout has passed, for a message. It is rounded down. */
static inline uint8_t
fw_waited(fw_time deadline, fw_time timeout, fw_time now)
{
	if (deadline == FW_NEVER || deadline >= now + timeout)
		return 0;
	return FW_MIN((now + timeout - deadline) / (timeout / 256 + 1), UINT8_MAX);
}

static inline uint64_t
fw_call_key(uint64_t generation, uint64_t number)
{
	return fw_subseed(generation, number);
}

static inline uint64_t
fw_attempt_key(uint64_t call_key, uint32_t stripe, const struct fw_tree_name *tree)
{
	const uint8_t *bytes = (const uint8_t *)tree;

	return fw_subseed(fw_subseed(call_key + stripe, fw_load64(bytes)),
			  fw_load64(bytes + sizeof(*tree) - sizeof(uint64_t)));
}

/*
 * The history of some calls is the sum of this over their numbers. A call may succeed at one member
 * and fail at another, which then repeats it. Their histories differ, so that meets no other call.
 */
static inline uint32_t
fw_history_of(uint64_t number)
{
	return fw_mix(number + 1) | 1;
}

void fw_done_calls_add(struct fw_done_calls *calls, struct fw_done_calls more);

static inline bool
fw_done_calls_have(struct fw_done_calls calls, uint64_t number)
{
	return number < calls.before && calls.before - number <= FW_DONE_CALLS &&
	       calls.mask >> (calls.before - 1 - number) & 1;
}

/* Which rule a signature breaks, or NULL. It may have come off the wire. */
const char *fw_signature_fault(const struct fw_signature *signature, uint32_t ranks,
			       uint64_t address);

/* Whether they differ. If so, fills in `mismatch`; `other` is the ID of `usual`'s owner. */
bool fw_signatures_differ(const struct fw_signature *odd, const struct fw_signature *usual,
			  uint16_t other, struct fw_mismatch *mismatch);

bool fw_mismatch_is_of_history(const struct fw_mismatch *mismatch);

/* Appends which argument differs, and its two values. */
void fw_mismatch_describe(const struct fw_mismatch *mismatch, struct fw_error *error);

static inline uint64_t
fw_signature_part_bytes(const struct fw_signature *signature)
{
	return signature->count * fw_dtype_size(signature->dtype);
}

static inline struct fw_reduction
fw_signature_reduction(const struct fw_signature *signature, uint32_t ranks)
{
	return (struct fw_reduction){signature->dtype, signature->op, signature->rounding, ranks,
				     signature->seed};
}
