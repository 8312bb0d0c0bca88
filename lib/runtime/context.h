/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a runtime drives. A context is an accelerator, or one core of a switch, with its link ends,
 * their cables and their captures. After set-up, one thread makes all calls on a context and its
 * ends, with a time that never goes back.
 */
#pragma once

#include "base/port.h"
#include "pod/pod.h"

struct fw_context;

/* One end of a link that lives in this process. */
struct fw_end {
	const struct fw_pod_link *link;
	unsigned int side;
	struct fw_context *context;
	struct fw_end *peer; /* NULL if the far end is in another process, or external */

	/* The runtime sets `port.frames`, and may replace `port.address` with its device's. */
	struct fw_port port;

	/* Set by the runtime: as fw_port.transmit, after the capture. */
	void (*send)(struct fw_end *end, struct fw_frame *frame, fw_time departs);
	void *carrier;	    /* the runtime's own */
	uint64_t nic_drops; /* frames that the runtime could not send, or its device could not take
			     */
	uint64_t port_ignored_frames; /* of other protocols; the runtime sets it when it stops */
};

struct fw_context {
	const struct fw_pod_node *config;
	unsigned int core; /* which of the node's cores this is */
	struct fw_end **ends;
	uint32_t end_count;

	/* Set by the runtime: has the context polled soon. Called from any thread. */
	void (*wake)(struct fw_context *context);
	void *runner; /* the runtime's own */
};

/* A frame has come, by reference. Takes the reference over. */
void fw_end_receive(struct fw_end *end, struct fw_frame *frame, fw_time now);

/* A frame has come, in memory that is valid only during the call. Any bytes are safe. */
void fw_end_receive_bytes(struct fw_end *end, const uint8_t *bytes, size_t length, fw_time now);

/* A frame that will have left the far end at `departs`. Returns when the context must be polled. */
fw_time fw_end_expect(struct fw_end *end, struct fw_frame *frame, fw_time departs);

/* The port has lost its signal, or has it again. An end starts with a signal. */
void fw_end_signal(struct fw_end *end, bool present, fw_time now);

/*
 * Does the context's work, and returns when it next has some: FW_NEVER, or `now` or earlier if it
 * has more at once. Poll it at first, after frames or a change of signal, after `wake`, and when
 * that time comes; more often does no harm.
 */
fw_time fw_context_poll(struct fw_context *context, fw_time now);
