/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `filter` stage answers a denied request with a protection violation, on the core's worker. A
 * `deny` rule takes any request that touches its addresses, and an `allow` rule only one that lies
 * wholly inside them.
 */
#include "inc/protocol.h"
#include "switch/pipeline.h"
#include "ualink/tl/request.h"
#include "ualink/tl/token.h"

/* A sealed request shows only which range of this size it is in, and is denied if any of it is. */
#define HIDDEN_ADDRESSES (UINT64_C(1) << 18)

#define WORD 4U

/* Between engines, IDs name no accelerator. The member's own switch has filtered what it asked. */
static bool
is_filtered(const struct fw_node *node, const struct fw_txn *txn)
{
	return txn->header.kind == FW_REQUEST &&
	       (txn->header.src != txn->header.dst ||
		fw_pod_neighbour(node->pod, node->index, txn->credit.port) <
			node->pod->accelerator_count);
}

bool
fw_filter_denies_any(const struct fw_pod_stage *stage, const struct fw_txn_header *request,
		     uint64_t bytes)
{
	for (const struct fw_rule *rule = stage->rules; rule < stage->rules + stage->rule_count;
	     rule++) {
		const struct fw_match *match = &rule->match;
		struct fw_txn_header first_hit = *request;

		first_hit.address = FW_MAX(request->address, match->first_address);
		first_hit.length = 1;
		if (first_hit.address >= request->address + bytes ||
		    !fw_match_holds(match, &first_hit))
			continue;
		if (rule->deny)
			return true;
		if (first_hit.address == request->address &&
		    match->last_address >= request->address + bytes - 1)
			break;
	}
	return false;
}

/*
 * Recovery's requests and the messages between a group's members touch no memory of ours, and what
 * a rule allows could not go without them. An engine takes a member's data only after its JOIN.
 */
static bool
is_exempt(const struct fw_pod *pod, const struct fw_txn_header *request)
{
	const bool is_collective =
		request->address >= FW_WINDOW_SPACE &&
		request->command == (request->src == request->dst ? FW_WRITE_FULL : FW_INC_MESSAGE);

	return (fw_txn_is_recovery(request) || is_collective) &&
	       fw_pod_is_native(pod, request->dst);
}

static bool
has_byte_enables(uint8_t command)
{
	return command == FW_WRITE || fw_command_is_atomic(command);
}

static bool
is_enabled(const struct fw_txn *txn, uint64_t address)
{
	const struct fw_txn_header *request = &txn->header;
	const uint64_t offset = address - request->address;

	if (request->command != FW_READ)
		return !has_byte_enables(request->command) || fw_txn_is_enabled(txn, address);
	if (offset < WORD)
		return request->attr >> offset & 1;
	return offset < request->length - WORD || (request->attr >> (WORD + offset % WORD) & 1);
}

/* A request names whole words, but our accelerators touch only the bytes that it enables. */
static struct fw_addresses
narrow(const struct fw_txn *txn, struct fw_addresses span)
{
	while (span.end - span.first > 1 && !is_enabled(txn, span.end - 1))
		span.end--;
	while (span.end - span.first > 1 && !is_enabled(txn, span.first))
		span.first++;
	return span;
}

/* Another maker's may read whole words, and obey enables that lie outside them. */
static struct fw_addresses
widen(const struct fw_txn *txn, struct fw_addresses span)
{
	const uint64_t block = span.first - span.first % FW_BLOCK;

	for (uint64_t at = block; txn->header.command == FW_WRITE && at < block + FW_BLOCK; at++) {
		if (fw_txn_is_enabled(txn, at))
			span = (struct fw_addresses){FW_MIN(span.first, at),
						     FW_MAX(span.end, at + 1)};
	}
	return span;
}

/* The bytes that a request may read or change. */
static struct fw_addresses
span_of(const struct fw_pod *pod, const struct fw_txn *txn)
{
	const struct fw_txn_header *request = &txn->header;
	const struct fw_addresses named = {request->address,
					   request->address + fw_bytes_named_by(request)};

	if (fw_txn_is_sealed(txn)) {
		const uint64_t first = request->address - request->address % HIDDEN_ADDRESSES;

		return (struct fw_addresses){first, first + HIDDEN_ADDRESSES};
	}
	return fw_pod_is_native(pod, request->dst) ? narrow(txn, named) : widen(txn, named);
}

static bool
denies(const struct fw_pod_stage *stage, const struct fw_pod *pod, const struct fw_txn *txn)
{
	const struct fw_addresses span = span_of(pod, txn);
	struct fw_txn_header request = txn->header;

	request.address = span.first;
	return fw_filter_denies_any(stage, &request, span.end - span.first);
}

/* False only if none of a run's requests can be denied, going by all the blocks that they lie in.
 */
static bool
may_deny(const struct fw_pod_stage *stage, const struct fw_txn *run)
{
	const uint64_t granule = fw_txn_is_sealed(run) ? HIDDEN_ADDRESSES : FW_BLOCK;
	struct fw_txn_header request = run->header;
	struct fw_addresses span = fw_run_span(run);

	request.address = span.first - span.first % granule;
	span.end += -span.end % granule;
	return fw_filter_denies_any(stage, &request, span.end - request.address);
}

static void
filter_singly(const struct fw_pod_stage *stage, struct fw_switch_core *core, struct fw_txn *txn,
	      struct fw_txn_list *allowed)
{
	struct fw_txn_list singles = {0};

	fw_switch_split(core, txn, &singles);
	FW_TXN_FOREACH(request, &singles) {
		if (denies(stage, core->node.pod, request) &&
		    !is_exempt(core->node.pod, &request->header)) {
			core->counters.denied++;
			fw_switch_refuse(core, request, FW_STATUS_PROTECTION_VIOLATION);
		} else {
			fw_txn_append(allowed, request);
		}
	}
}

void
fw_stage_filter(const struct fw_pod_stage *stage, struct fw_switch_core *core,
		struct fw_txn_list *burst)
{
	struct fw_txn_list allowed = {0};

	FW_TXN_FOREACH(txn, burst) {
		if (is_filtered(&core->node, txn) && (!fw_txn_is_run(txn) || may_deny(stage, txn)))
			filter_singly(stage, core, txn, &allowed);
		else
			fw_txn_append(&allowed, txn);
	}
	*burst = allowed;
}
