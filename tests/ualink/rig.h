/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Nodes joined by cables, in virtual time, without a scenario runner. A test makes each node of the
 * pod either a real one or a stub: real links, and nothing behind them but the test.
 */
#pragma once

#include "ualink/carrier/carrier.h"
#include "ualink/dl/crc.h"
#include "ualink/node.h"
#include "ualink/traffic.h"

#include "config/pods.h"

#define RIG_MOST 8 /* links, and nodes or cores */

/* Settings that turn the example pod into gpu0 and gpu1, joined by one link. */
#define RIG_PAIR \
	"switches=null workloads=null accelerators.0.name=gpu[0-1] links.0={'from':'gpu0','to':'gpu1'} "

struct rig_end {
	struct fw_port port;
	struct rig *rig;
	struct rig_end *peer;
	struct fw_link *link;
	struct fw_cable cable; /* toward the peer */
	/* Optional: sees each frame that this end sends, before the cable. */
	void (*tap)(struct rig_end *end, const struct fw_carrier *carrier);
	void *context;
	uint32_t frames_to_lose;
};

struct stub {
	struct fw_node node;
	struct fw_txn_list inbox; /* each holds its credits until the test releases or sends it */
	uint32_t rejected, expired;
};

struct rig {
	struct fw_pod *pod;
	uint64_t seed;
	fw_time now;
	bool woken; /* set it to have every node polled again before time goes on */
	struct fw_frame_pool *frames;
	struct rig_end ends[RIG_MOST][2]; /* by link and side */
	struct fw_node *nodes[RIG_MOST];
	uint32_t node_count;
	struct fw_port *ports[RIG_MOST]; /* of the last set-up */
	struct fw_event_sink sink;
	struct fw_fifo events;
};

/* The example pod of config/pods.h, with these settings. */
struct rig *rig_create(uint64_t seed, const char *format, ...) FW_PRINTF(2, 3);

/* Frees the stubs too. Real nodes must have been taken out and destroyed. */
void rig_destroy(struct rig *rig);

/* For making one core of a real node, which is then added. */
struct fw_node_setup rig_setup(struct rig *rig, uint32_t node, uint32_t core);
void rig_add(struct rig *rig, struct fw_node *node);
void rig_remove(struct rig *rig, const struct fw_node *node);

struct stub *rig_add_stub(struct rig *rig, uint32_t node);

/* RIG_PAIR with two stubs, whose link has not started. */
struct rig *rig_pair(uint64_t seed, const char *settings, struct stub *stubs[2]);

void rig_run(struct rig *rig, fw_time duration);

/* Runs until every link is up and quiet, and checks that each end holds all its peer's credits. */
void rig_settle(struct rig *rig);

/* Seals the flits, and hands them to the peer at once as the end's next frame. */
void rig_forge(struct rig_end *end, uint8_t *flits, unsigned int count);

/* The last event of that kind at that node, which must have had one. */
const struct fw_event *rig_event(const struct rig *rig, uint32_t node, enum fw_event_kind kind);
uint32_t rig_count_events(const struct rig *rig, enum fw_event_kind kind);

/* A buffer with a header that is zero but for its source and destination. */
struct fw_txn *stub_txn(struct stub *stub, uint16_t dst);

/* Sends by the first link. */
void stub_send(struct stub *stub, struct fw_txn *txn);

/* The first in the inbox, which must have one. */
struct fw_txn *stub_take(struct stub *stub);

/* Releases all in the inbox, and returns how many that was. */
uint32_t stub_discard(struct stub *stub);
