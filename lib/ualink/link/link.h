/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One end of a link puts a session, replay, the handshake, credits and the codecs together. Its
 * node (node.h) calls it, on that node's worker.
 *
 * Its files call only downward. Lowest is status.c, and then state.c. On those rest agreement.c,
 * health.c, liveness.c and transmit.c, and at the top are link.c and receive.c.
 */
#pragma once

#include "base/counters.h"
#include "base/event.h"
#include "base/port.h"
#include "base/store_probe.h"
#include "ualink/carrier/session.h"
#include "ualink/dl/handshake.h"
#include "ualink/dl/replay_buffer.h"
#include "ualink/dl/sequence.h"
#include "ualink/link/egress.h"
#include "ualink/tl/parser.h"

/* What a link without a rate counts as: beside other links, and when it folds. */
#define FW_NOMINAL_RATE UINT64_C(200000000000)
#define FW_MOST_HALVINGS 2

/* Every counter of a link end, by the name that the report gives it. */
#define FW_LINK_COUNTERS(X)                                                              \
	X(payload_flits, "Payload flits that were sent for the first time.")             \
	X(nop_flits, "NOP flits that were sent.")                                        \
	X(replayed_flits, "Flits that were sent again.")                                 \
	X(replays, "Times that the sender went back to replay flits.")                   \
	X(transactions, "Transactions that were sent.")                                  \
	X(credit_stalls, "Times that a transaction had to wait for a credit.")           \
	X(buffer_stalls, "Times that there was no free frame to send in.")               \
	X(accepted_flits, "Payload flits that were received and accepted.")              \
	X(crc_errors, "Flits that arrived with a wrong CRC.")                            \
	X(fec_corrected, "Symbols that forward error correction repaired.")              \
	X(fec_uncorrectable, "Codewords beyond repair; each is a CRC error too.")        \
	X(duplicate_flits, "Flits that arrived again, and were dropped.")                \
	X(unsequenced_flits, "Flits dropped while a replay was awaited.")                \
	X(offline_flits, "Flits whose transactions came while the channel was offline.") \
	X(abandoned_flits, "Flits not yet acknowledged when the link restarted.")        \
	X(gaps, "Times that frames were missing from the sequence.")                     \
	X(stale_frames, "Frames dropped because they were repeated or overtaken.")       \
	X(malformed_frames, "Frames dropped because they were malformed.")               \
	X(foreign_frames, "Frames of another protocol, channel or session.")             \
	X(violations, "Violations of the protocol by the peer.")                         \
	X(suspicions, "Times that the peer fell silent or stalled on a live link.")      \
	X(restarts, "Times that the link restarted after it had been up.")               \
	X(expired, "Transactions that were queued for the pod's lifetime.")

struct fw_link_counters {
	FW_LINK_COUNTERS(FW_DECLARE_COUNTER)
};

/* The data link's states (section 6.7). Transactions also need the channel and credits. */
enum fw_link_state {
	FW_LINK_FAULT, /* no signal */
	FW_LINK_IDLE,  /* no peer */
	FW_LINK_NOP,
	FW_LINK_UP,
};

/* Why an end is not sending more. */
enum fw_limit {
	FW_LIMIT_SENDER,
	FW_LIMIT_RATE,
	FW_LIMIT_CREDITS,
	FW_LIMIT_WINDOW,
	FW_LIMITS,
};

/* What this end has to tell its peer about replay, and about its own numbers. */
struct fw_link_feedback {
	bool ack_due;
	bool must_show_number; /* the next flit does not follow the one before */
	uint8_t since_number;  /* flits since the last that showed its whole number */
	uint8_t requests_due;
	bool awaiting_replay;
	uint8_t request_tries;
	fw_time requested_at;
	uint32_t to_acknowledge; /* flits; the most that may wait, if the peer has asked */
	fw_time held_until;	 /* see coalescing.h; or FW_NEVER */
};

struct fw_link_clock {
	fw_time round_trip; /* smoothed */
	fw_time heard_at, freed_at;
	fw_time sent_at;  /* any flit */
	fw_time asked_at; /* a flit that the peer answers */
	uint8_t probe_tries;
	uint16_t went_back_to;
	fw_time went_back_at;
	fw_time sweep_at;
};

struct fw_link_pacer {
	uint64_t flit_time; /* in 1/65536 ns; zero if the rate is unlimited */
	fw_time free_at;
	uint32_t fraction;
	enum fw_limit limit;
	fw_time limit_since;
	fw_time limited_for[FW_LIMITS];
};

/* What one end wants of a link. Each tells the other, and the link is as bad as either says. */
struct fw_link_status {
	uint8_t drained;     /* by an operator */
	uint8_t quarantined; /* for the errors that this end receives */
	uint8_t halvings;    /* of the rate */
};

/* When a drained link last had to do with a transaction. */
struct fw_link_activity {
	fw_time at;
	uint64_t flits; /* the payload flits sent by then */
};

/* A credit stall is a peer that frees no buffers. This counts the TX credits for commands. */
struct fw_link_credit_stall {
	uint64_t most_held, most_granted; /* at once, and in all */
	fw_time since; /* some have been out and none has come back; or FW_NEVER */
	bool isolated;
};

/* The watch on a peer that has work to do. It ticks, so that a pause of our own counts as one. */
struct fw_link_liveness {
	fw_time detection_time; /* the silence after which the peer is suspect */
	fw_time ticked_at, tick_at;
	fw_time watched_until;
	uint64_t transactions; /* sent, at the last tick */
	uint8_t misses;	       /* ticks in a row without a sign of life */
	bool wants_probe;
	bool silent;
	bool stalled; /* the peer's link answers, but its node returns no credit and no echo */
	bool awaits_echo, owes_echo;
	fw_time asked_at, echoed_at;
	uint8_t starved; /* bit n: meanwhile some of kind n were handed back, on `isolated_vc` */
};

/* Ways to count the errors that an end receives. */
enum fw_measure {
	FW_BY_BITS,   /* wrong ones, also those that FEC corrected */
	FW_BY_FLITS,  /* bad ones */
	FW_BY_FRAMES, /* runs of lost ones */
	FW_MEASURES,
};

/* So many errors in so many bits, flits or frames. */
struct fw_errors {
	uint64_t count, among;
};

struct fw_error_watch {
	struct fw_errors reviewed;
	/* Errors beyond the allowed rate. It sinks to zero while fewer than that come. */
	double excess;
	struct fw_errors baseline; /* the totals when it last rose from zero */
};

/* What health.c knows of a link's errors, across restarts. All zero is a healthy link's. */
struct fw_link_health {
	struct fw_error_watch watches[FW_MEASURES];
	double warned_ber; /* the last that was reported, or zero */
	bool warned;

	/* While it is quarantined. */
	enum fw_measure failed_measure;
	bool probing;
	uint8_t backoffs; /* so far; each doubles the next hold-down */
	fw_time probe_at;
	struct fw_errors probe_start[FW_MEASURES];
	uint64_t answered_at; /* `accepted_flits`, once all that was asked has been answered */
};

/* Bits of a link status message. A node's own loop answers, and not its link, so an echo shows that
 * a peer which returns no credit is only waiting for others. */
#define FW_LINK_ECHO_REQUEST (1U << 20)
#define FW_LINK_ECHO (1U << 21)

#define FW_PEER_IS_DOWN "the far end has taken the link down"

/* In a set of kinds and channels. */
FW_INLINE unsigned int
fw_queue_bit(unsigned int kind, unsigned int vc)
{
	return 1U << (kind * FW_CHANNELS + vc);
}

struct fw_node;

struct fw_link {
	struct fw_node *node;
	const struct fw_pod_link *config;
	struct fw_port *port;
	uint16_t number; /* which of its node's ports it is */
	uint8_t flags;	 /* of the frames that it sends */
	uint8_t flits_per_frame;
	enum fw_node_kind peer_kind;
	struct fw_link *next_active;
	bool active;

	enum fw_link_state state;
	bool up; /* it carries transactions */
	/* Its peer is silent or returns no credits, and may only be paused. A link that goes down
	 * stays suspect until its port loses its signal, or its peer says that it is down. */
	bool suspect;
	bool peer_is_down;    /* it has said so, and has not been bound to since */
	bool peer_is_leaving; /* its process has said so, and will acknowledge nothing more */
	bool reported_up;     /* `up`, as the node was last told */
	uint8_t accepting;    /* the queues in which a transaction is likely to get somewhere */
	bool drained;	      /* traffic is to avoid it, where there is another way */
	uint8_t halvings;     /* of its rate */
	uint8_t usable;	      /* bit n: it is up, and not isolated, for transactions of kind n */
	uint8_t isolated_vc[FW_TXN_KINDS]; /* whose credits did not come */
	uint8_t nops_sent, good_in_a_row;
	uint8_t refused_flags;	/* in which the peer differs from us, and must not */
	uint32_t other_channel; /* one that was heard in place of ours, or FW_NONE */
	fw_time other_channel_since;
	uint32_t answers_queued;
	uint64_t clean_start_at; /* the payload flit that had the last one; 0 before any */
	fw_time timeout;	 /* the configured one, and what a fold adds to an answer */
	struct fw_link_status status, peer_status;
	struct fw_link_activity activity;
	struct fw_link_credit_stall credit_stall;
	struct fw_link_liveness liveness;
	struct fw_link_health health;

	struct fw_session session;
	struct fw_sequence sequence;
	struct fw_link_feedback feedback;
	struct fw_link_clock clock;
	struct fw_link_pacer pacer;
	struct fw_store_probe store_probe;
	struct fw_link_counters counters;
	struct fw_handshake handshake;
	struct fw_tx_credits tx_credits;
	struct fw_rx_credits rx_credits;
	struct fw_egress egress;
	struct fw_tl_rest received_rest, unsent_rest;
	struct fw_replay_buffer replay;
	uint8_t decoded[FW_MAX_FRAME_FLITS * FW_FLIT] FW_ALIGNED; /* only a coded link touches it */
	struct fw_tl_encoder encoder;
	struct fw_tl_parser parser;
};

/* `link` is zeroed. Time, buffers and randomness come from the node. */
void fw_link_init(struct fw_link *link, struct fw_node *node, uint16_t number, struct fw_port *port,
		  const struct fw_schedule *schedule);
void fw_link_free(struct fw_link *link);

/* Starts a new session, which loses what was on the link. `echo` is the peer's session, or zero. */
void fw_link_restart(struct fw_link *link, uint32_t echo, const char *cause);

void fw_link_signal(struct fw_link *link, bool present);

/*
 * For a link whose signal an operator has taken from this end alone. It then keeps sending NOPs
 * that say so, as BFD does in its state AdminDown, or the peer would take it for paused.
 */
void fw_link_announce_down(struct fw_link *link, bool announces);

/*
 * An operator's commands. One end is enough: it tells the other, and the switches tell the pod.
 * Each lasts, also across restarts, until it is withdrawn at the end that was given it.
 */
void fw_link_drain(struct fw_link *link, bool drained);
/* `factor` is 1, 2 or 4: the link falls to that share of its rate, both ways, and stays up. */
void fw_link_fold(struct fw_link *link, unsigned int factor);

/* Call it when the `rate` or `timeout` of its config has changed. */
void fw_link_retune(struct fw_link *link);

/*
 * Whether cutting the link would lose nothing: it is down, or it is drained and no transaction has
 * touched it for as long as the link state takes to spread (its timeout, or 20 ms if that is less,
 * and some delays). Ask again until it is so. An only path is never emptied while it has traffic.
 */
bool fw_link_is_emptied(const struct fw_link *link, fw_time now);

/* Whether it is known to carry nothing. Only that, and never silence, may fail an operation. */
static inline bool
fw_link_is_dead(const struct fw_link *link)
{
	return !link->up && !link->suspect;
}

/* Bits of flits a second. Never FW_UNLIMITED. */
static inline uint64_t
fw_folded_rate(const struct fw_pod_link *link, unsigned int halvings)
{
	return FW_MAX((link->rate == FW_UNLIMITED ? FW_NOMINAL_RATE : link->rate) >> halvings, 1);
}

/* Sends a DL message, if the link is up. */
void fw_link_post(struct fw_link *link, uint32_t word);

/* Any bytes are safe. */
void fw_link_receive(struct fw_link *link, const uint8_t *frame, size_t length);

/*
 * The same for one of a burst of frames, so that short ones are parsed together. The node may be
 * given nothing but frames until fw_node_end_burst().
 */
void fw_link_receive_more(struct fw_link *link, const uint8_t *frame, size_t length);

/* Acts on time-outs, sends what can go, and returns when it next must be called. */
fw_time fw_link_service(struct fw_link *link);

/* Sends the frames that queued transactions can fill. fw_link_service() must still follow. */
void fw_link_send_full_frames(struct fw_link *link);

void fw_link_report(struct fw_link *link, enum fw_event_kind kind, uint32_t value,
		    const char *format, ...) FW_PRINTF(4, 5);

/* Whether it holds no transaction, owes nothing, and has nothing to send or to be acknowledged. */
bool fw_link_is_quiet(const struct fw_link *link);

/* Why the link is not up, or what its traffic waits for. False if there is nothing to say. */
bool fw_link_explain(const struct fw_link *link, char *text, size_t size);

/* The rest is for the link's own files. These three are the parts of fw_link_service(). */
fw_time fw_link_transmit(struct fw_link *link);
fw_time fw_link_review_health(struct fw_link *link);
void fw_link_review_liveness(struct fw_link *link); /* next due at `liveness.tick_at` */

/* Brings `up` and `usable` into line with the handshake and the credits, and tells the node. */
void fw_link_update(struct fw_link *link);

/* Sets `usable`, `suspect` and `accepting`, tells the node, and hands it what can no longer wait
 * here, after `unsent`. */
void fw_link_set_service(struct fw_link *link, uint8_t usable, struct fw_txn_list unsent);

/* Acts on a frame with FW_CARRIER_ADMIN_DOWN. */
void fw_link_take_down(struct fw_link *link);

/* Brings `credit_stall` up to date. */
void fw_link_count_credits(struct fw_link *link);

/* Sends this end's status, with FW_LINK_ECHO_REQUEST or FW_LINK_ECHO. */
void fw_link_send_echo(struct fw_link *link, uint32_t bit);

/* Acts on the peer's FW_DL_LINK_STATUS message. */
void fw_link_take_status(struct fw_link *link, uint32_t word);

/* The drain that an end starts by itself. It and an operator's do not undo each other. */
void fw_link_quarantine(struct fw_link *link, bool quarantined);

/* For a new session: forgets what the peer wanted, and tells it what this end wants. */
void fw_link_restart_status(struct fw_link *link);

/* Adds parity to a frame and gives it to the port, with the caller's reference. */
void fw_link_encode(struct fw_link *link, struct fw_frame *plain, fw_time departs);

/* The flits of up to FW_MAX_FRAME_FLITS codewords. One that is beyond repair has a wrong CRC. */
const uint8_t *fw_link_decode(struct fw_link *link, const uint8_t *words, unsigned int count);
