/* SPDX-License-Identifier: Apache-2.0 */
/*
 * This extension lays out, for any thread, the sixteen bits by which a response shows whose it is
 * (docs/wire.md, "Recovery"). With the top bit clear they name an epoch of a connection. With it
 * set they are a notice, which names one request by a digest, since its sender knows no epoch.
 */
#pragma once

#include "base/random.h"
#include "pod/pod.h"
#include "ualink/tl/txn.h"

#define FW_TOKEN_IS_NOTICE 15, 15
#define FW_TOKEN_SERIES 14, 8 /* how often the connection's epoch has wrapped */
#define FW_TOKEN_EPOCH 7, 0
#define FW_TOKEN_NOTICE 14, 13
#define FW_TOKEN_DIGEST 12, 0

enum fw_notice {
	FW_NOTICE_TRY_AGAIN, /* the way is suspect or congested */
	FW_NOTICE_NO_PATH,   /* the way is known to be dead */
	FW_NOTICE_STALE,     /* the completer has no such epoch */
	FW_NOTICE_ANSWER,    /* a denial, or the answer to a hello: the status says which */
};

/* Of what a switch can see of a request. A hello's nonce sets it apart from those before. */
static inline uint16_t
fw_request_digest(const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	uint64_t mixed;

	if (fw_txn_is_sealed(request))
		return header->meta;
	if (fw_txn_is_hello(header))
		mixed = fw_load64(request->payload + FW_HELLO_NONCE_OFFSET);
	else
		mixed = fw_mix(header->address) ^ (uint64_t)header->length << 24 ^
			header->command << 16 ^ header->attr << 8 ^ header->meta;
	return fw_get_bits(fw_mix(mixed), FW_TOKEN_DIGEST);
}

static inline uint16_t
fw_notice_token(const struct fw_txn *request, enum fw_notice notice)
{
	return fw_put_bits(1, FW_TOKEN_IS_NOTICE) | fw_put_bits(notice, FW_TOKEN_NOTICE) |
	       fw_request_digest(request);
}

/* Whether it belongs to a connection, whose originator makes up for its loss. */
static inline bool
fw_txn_is_recoverable(const struct fw_pod *pod, const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;

	return header->src != header->dst && fw_pod_is_native(pod, header->src) &&
	       fw_pod_is_native(pod, header->dst) &&
	       (header->kind == FW_REQUEST || header->token != 0 || fw_txn_is_sealed(txn));
}
