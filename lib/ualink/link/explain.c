/* SPDX-License-Identifier: Apache-2.0 */
/* Says why a link is down or what its traffic waits for, on its worker or after the run. */
#include <stdio.h>

#include "ualink/node.h"

static void
explain_miswiring(const struct fw_link *link, char *text, size_t size)
{
	const struct fw_pod *pod = link->node->pod;
	const struct fw_identity *heard = &link->handshake.heard;
	uint32_t node = heard->is_accelerator ? pod->node_of_id[heard->id]
					      : pod->accelerator_count + heard->id;

	snprintf(text, size, "the far end is %s %u (%s)",
		 heard->is_accelerator ? "accelerator" : "switch", heard->id,
		 node < pod->node_count ? pod->nodes[node].name : "not of this pod");
}

static void
explain_other_channel(const struct fw_link *link, char *text, size_t size)
{
	const struct fw_pod *pod = link->node->pod;
	const char *owner = "no link of this pod";

	for (uint32_t index = 0; index < pod->link_count; index++) {
		if (pod->links[index].channel == link->other_channel)
			owner = pod->links[index].name;
	}
	snprintf(text, size, "the port hears channel %u (%s), not %u", link->other_channel, owner,
		 link->config->channel);
}

/* Such ends never exchange rosters, so each says what it knows of the key. */
static void
explain_key(const struct fw_link *link, struct fw_error *text)
{
	const struct fw_pod *pod = link->node->pod;
	const uint32_t subject = fw_agreement_subject(link);
	const char *lead = "; here, these vpods have a key: ";

	if (subject == FW_NONE && !link->config->secure) {
		fw_error_append(text, "; here, no vpod with a key crosses the link");
	} else if (subject == FW_NONE) {
		for (uint32_t index = 0; index < pod->vpod_count; index++) {
			if (pod->vpods[index].key_file != NULL) {
				fw_error_append(text, "%s%s", lead, pod->vpods[index].name);
				lead = ", ";
			}
		}
	} else if (pod->vpod_of_id[subject] == FW_NONE) {
		fw_error_append(text, "; here, %s is in no vpod",
				pod->nodes[pod->node_of_id[subject]].name);
	} else {
		fw_error_append(text, "; here, vpod %s has %s key",
				pod->vpods[pod->vpod_of_id[subject]].name,
				fw_pod_secure_vpod(pod, subject) != NULL ? "a" : "no");
	}
}

static void
explain_flags(const struct fw_link *link, char *text, size_t size)
{
	const bool is_key = link->refused_flags & FW_CARRIER_SECURE;
	const bool is_ours = link->flags & (is_key ? FW_CARRIER_SECURE : FW_CARRIER_CODED);
	struct fw_error cause;

	fw_fail(&cause, "%s end uses %s, and %s end does not", is_ours ? "this" : "the far",
		is_key ? "encryption" : "FEC", is_ours ? "the far" : "this");
	if (is_key)
		explain_key(link, &cause);
	snprintf(text, size, "%s", cause.text);
}

static void
explain_down(const struct fw_link *link, char *text, size_t size)
{
	const char *refusal = link->handshake.agreement.refusal;

	if (link->handshake.decision == FW_PEER_REFUSED)
		snprintf(text, size, "%s", refusal);
	else if (!link->session.bound && refusal[0] != '\0' && link->refused_flags == 0)
		snprintf(text, size, "no peer now; the last was refused: %s", refusal);
	else if (link->state == FW_LINK_FAULT)
		snprintf(text, size, "%s",
			 link->config->disabled ? "it is not enabled" : "the port has no signal");
	else if (link->peer_is_down)
		snprintf(text, size, FW_PEER_IS_DOWN);
	else if (link->handshake.miswired)
		explain_miswiring(link, text, size);
	else if (link->refused_flags != 0)
		explain_flags(link, text, size);
	else if (link->state == FW_LINK_IDLE && link->other_channel != FW_NONE)
		explain_other_channel(link, text, size);
	else if (link->session.peer == 0 && link->peer_is_leaving && !link->suspect)
		snprintf(text, size, "the far end has left the pod");
	else if (link->state == FW_LINK_IDLE)
		snprintf(text, size, "%s",
			 link->session.peer == 0 ? "nothing is heard from the far end"
						 : "the far end is heard, but does not answer");
	else if (!link->handshake.may_send_tl)
		snprintf(text, size, "the far end has not put the TL channel online");
	else
		snprintf(text, size, "the initial credits have not been exchanged");
}

bool
fw_link_explain(const struct fw_link *link, char *text, size_t size)
{
	if (!link->up) {
		explain_down(link, text, size);
		return true;
	}
	if (link->liveness.silent) {
		snprintf(text, size, "the far end has fallen silent");
		return true;
	}
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		const struct fw_txn *blocked =
			fw_egress_blocked(&link->egress, &link->tx_credits, kind);

		if (blocked != NULL || !(link->usable >> kind & 1) ||
		    (link->liveness.starved >> kind & 1)) {
			snprintf(text, size, "no %s credits come for channel %u",
				 fw_txn_kind_name(kind),
				 blocked != NULL ? blocked->header.vc : link->isolated_vc[kind]);
			return true;
		}
	}
	if (link->suspect)
		snprintf(text, size, "the far end returns no credits");
	return link->suspect;
}
