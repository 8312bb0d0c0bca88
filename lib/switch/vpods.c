/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps traffic inside its vpod, on the core's worker. The switch by which a transaction enters the
 * pod decides. Only the requests of an accelerator that a reload has moved are checked again at
 * each switch.
 */
#include "switch/pipeline.h"

FW_INLINE bool
leaves_vpod(const struct fw_pod *pod, uint16_t src, uint16_t dst)
{
	return !fw_pod_may_talk(pod, src, dst) && src != dst && pod->node_of_id[dst] != FW_NONE;
}

FW_INLINE bool
crosses(const struct fw_pod *pod, uint16_t id, bool is_secure, const struct fw_txn_header *header)
{
	/* The port says who sent it. Under another's ID a request's answer would go to that one,
	 * and a response would shut that one's stream. In clear, nothing relies on a response's
	 * source. */
	if (header->src != id && (is_secure || header->kind == FW_REQUEST))
		return true;
	return leaves_vpod(pod, id, header->dst);
}

static bool
is_disputed(const struct fw_switch *sw, uint16_t port, const struct fw_txn_header *request)
{
	const struct fw_agreement *agreement =
		&sw->cores[sw->core_of_port[port]]->node.link_at[port]->handshake.agreement;

	return fw_agreement_disputes(agreement, request->src) ||
	       fw_agreement_disputes(agreement, request->dst);
}

/*
 * Switches are reloaded in turn. Until the next one has been, it would take a new tenant's request
 * for the old tenant's, and an old one for the new. So neither crosses that trunk.
 */
static bool
crosses_after_move(const struct fw_switch_core *core, const struct fw_txn *txn)
{
	const struct fw_txn_header *request = &txn->header;
	const struct fw_pod *pod = core->node.pod;
	const struct fw_index_list *ports;

	if (request->kind != FW_REQUEST ||
	    !(fw_id_set_has(&pod->moved, request->src) || fw_id_set_has(&pod->moved, request->dst)))
		return false;
	if (leaves_vpod(pod, request->src, request->dst) ||
	    is_disputed(core->owner, txn->credit.port, request))
		return true;
	ports = fw_routes_to(&core->node.config->routes, request->dst);
	for (uint32_t index = 0; index < ports->count; index++) {
		if (is_disputed(core->owner, ports->items[index], request))
			return true;
	}
	return false;
}

static bool
any_crosses(const struct fw_pod *pod, uint16_t id, bool is_secure, const struct fw_txn_list *burst)
{
	for (const struct fw_txn *txn = burst->head; txn != NULL; txn = txn->next) {
		if (crosses(pod, id, is_secure, &txn->header))
			return true;
	}
	return false;
}

void
fw_keep_within_vpods(struct fw_switch_core *core, struct fw_txn_list *burst)
{
	/* A burst has come by one link. */
	const struct fw_pod *pod = core->node.pod;
	const uint32_t sender = fw_pod_neighbour(pod, core->node.index, burst->head->credit.port);
	const uint16_t id = pod->nodes[sender].id;
	const bool enters = pod->has_vpods && sender < pod->accelerator_count;
	const bool is_secure = enters && fw_pod_secure_vpod(pod, id) != NULL;
	struct fw_txn_list inside = {0};

	if (fw_likely(!pod->has_moves && !(enters && any_crosses(pod, id, is_secure, burst))))
		return;
	FW_TXN_FOREACH(txn, burst) {
		if ((enters && crosses(pod, id, is_secure, &txn->header)) ||
		    crosses_after_move(core, txn)) {
			core->counters.crossed_vpods += fw_txn_count(txn);
			fw_switch_refuse(core, txn, FW_STATUS_PROTECTION_VIOLATION);
		} else {
			fw_txn_append(&inside, txn);
		}
	}
	*burst = inside;
}
