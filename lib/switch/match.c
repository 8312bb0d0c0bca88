/* SPDX-License-Identifier: Apache-2.0 */
/* Matches transactions against the rules of a stage, on the core's worker. */
#include "switch/pipeline.h"
#include "ualink/tl/request.h"

unsigned int
fw_bytes_named_by(const struct fw_txn_header *request)
{
	const bool has_two_operands = fw_command_is_atomic(request->command) &&
				      fw_atomic_operation(request->attr) == FW_ATOMIC_CAS;

	return has_two_operands ? FW_HALF : request->length;
}

bool
fw_match_holds_for_flow(const struct fw_match *match, const struct fw_txn_header *header)
{
	if (!(match->channels >> header->vc & 1))
		return false;
	if (header->kind != FW_REQUEST)
		return fw_id_set_has(&match->from, header->dst) &&
		       (!header->has_source || fw_id_set_has(&match->to, header->src));
	return fw_id_set_has(&match->from, header->src) && fw_id_set_has(&match->to, header->dst);
}

bool
fw_match_holds(const struct fw_match *match, const struct fw_txn_header *header)
{
	return fw_match_holds_for_flow(match, header) &&
	       (header->kind != FW_REQUEST ||
		((match->commands >> header->command & 1) &&
		 header->address <= match->last_address &&
		 header->address + fw_bytes_named_by(header) > match->first_address));
}
