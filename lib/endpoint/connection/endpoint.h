/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The two ends of an accelerator's connections, initiator and responder, share its incarnation, its
 * keys and its planes. They are kept here, and used on the accelerator's worker.
 */
#pragma once

#include "endpoint/counters.h"
#include "security/handshake.h"

#define FW_CONNECTIONS (FW_MAX_ACCELERATORS * FW_CHANNELS) /* of one end, in one role */

struct fw_endpoint {
	struct fw_node *node;
	struct fw_accelerator_counters *counters;
	uint64_t incarnation;
	char vpod[FW_MAX_NAME + 1]; /* whose keys these are */
	struct fw_vpod_keys *keys;  /* NULL in an open vpod */
	/* A stream keeps to a plane. They are numbered here from 0; an open vpod has one. */
	uint16_t *plane_of_port;
	uint16_t plane_count;
};

void fw_endpoint_init(struct fw_endpoint *endpoint, struct fw_node *node,
		      struct fw_accelerator_counters *counters, uint64_t entropy);
void fw_endpoint_free(struct fw_endpoint *endpoint);

/* Takes up the vpod key of its node's keys. It keeps the one before, unless the vpod is another. */
void fw_endpoint_rekey(struct fw_endpoint *endpoint);

/* These report on a transaction that did not open, and on a peer that has another key. */
void fw_endpoint_report_shut(const struct fw_endpoint *endpoint,
			     const struct fw_txn_header *header);
void fw_endpoint_report_mismatch(const struct fw_endpoint *endpoint, uint16_t peer);

static inline uint32_t
fw_connection_index(uint16_t peer, uint8_t vc)
{
	return peer * FW_CHANNELS + vc;
}
