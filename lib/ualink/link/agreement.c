/* SPDX-License-Identifier: Apache-2.0 */
/* Checks that the far end has the same protocol and pod file, on the link's worker. */
#include "ualink/link/agreement.h"

#include <stdio.h>
#include <stdlib.h>

#include "pod/roster.h"
#include "ualink/dl/message.h"
#include "ualink/node.h"

#define DIGEST_MASK ((UINT64_C(1) << 2 * FW_DL_DIGEST_HALF_BITS) - 1)

uint32_t
fw_agreement_subject(const struct fw_link *link)
{
	const struct fw_handshake *handshake = &link->handshake;
	const uint32_t own = handshake->own.is_accelerator ? handshake->own.id : FW_NONE;
	const uint32_t far = handshake->expected.is_accelerator ? handshake->expected.id : FW_NONE;

	return FW_MIN(own, far);
}

static bool
is_external(const struct fw_link *link)
{
	return link->node->config->kind == FW_NODE_EXTERNAL || link->peer_kind == FW_NODE_EXTERNAL;
}

/*
 * Another maker's peer knows none of these messages. Nor can a raw trace answer them; it needs the
 * whole pod in one process, so the real ends of its link cannot differ.
 */
static bool
compares(const struct fw_link *link)
{
	return !link->config->plays_raw_trace && !is_external(link);
}

static uint64_t
own_digest(const struct fw_link *link)
{
	return fw_roster_digest(link->node->pod, fw_agreement_subject(link)) & DIGEST_MASK;
}

static void
post_digest(struct fw_link *link)
{
	const uint64_t digest = link->handshake.agreement.comparison.own_digest;

	fw_handshake_post(&link->handshake,
			  FW_DL_DIGEST_HIGH |
				  fw_put_bits(digest >> FW_DL_DIGEST_HALF_BITS, FW_DL_DIGEST_HALF));
	fw_handshake_post(&link->handshake,
			  FW_DL_DIGEST_LOW |
				  fw_put_bits(digest & DIGEST_MASK >> FW_DL_DIGEST_HALF_BITS,
					      FW_DL_DIGEST_HALF));
}

static void
post_roster(struct fw_link *link)
{
	char *text = fw_roster_text(link->node->pod, fw_agreement_subject(link));
	const size_t size = strlen(text) + 1;

	for (size_t at = 0; at < size; at += FW_DL_ROSTER_CHARACTERS)
		fw_handshake_post(&link->handshake, fw_dl_roster(text + at, size - at));
	free(text);
}

static bool
has_joined(const struct fw_node *node)
{
	for (uint32_t index = 0; index < node->link_count; index++) {
		if (node->links[index].handshake.was_online)
			return true;
	}
	return false;
}

void
fw_agreement_begin(struct fw_link *link)
{
	struct fw_handshake *handshake = &link->handshake;
	struct fw_comparison *comparison = &handshake->agreement.comparison;

	comparison->own_digest = own_digest(link);
	if (compares(link)) {
		comparison->is_rejoining = handshake->own.is_accelerator && has_joined(link->node);
		fw_handshake_post(handshake,
				  FW_DL_REVISION |
					  fw_put_bits(FW_PROTOCOL_REVISION, FW_DL_REVISION_NUMBER) |
					  fw_put_bits(comparison->is_rejoining, FW_DL_REJOINING));
		post_digest(link);
	} else {
		fw_handshake_decide(handshake, FW_PEER_ACCEPTED);
	}
	fw_handshake_ask_for_channel(handshake);
}

/* `refusal` is NULL to accept the peer. */
static void
decide(struct fw_link *link, const char *refusal)
{
	struct fw_agreement *agreement = &link->handshake.agreement;

	snprintf(agreement->refusal, sizeof(agreement->refusal), "%.*s",
		 (int)sizeof(agreement->refusal) - 1, refusal != NULL ? refusal : "");
	fw_fifo_free(&agreement->far_roster);
	fw_handshake_decide(&link->handshake, refusal != NULL ? FW_PEER_REFUSED : FW_PEER_ACCEPTED);
	if (refusal != NULL)
		fw_link_report(link, FW_EVENT_MISWIRED, 0, "%s", refusal);
}

static void
take_revision(struct fw_link *link, uint32_t word)
{
	struct fw_comparison *comparison = &link->handshake.agreement.comparison;
	const unsigned int revision = fw_get_bits(word, FW_DL_REVISION_NUMBER);
	struct fw_error refusal;

	comparison->heard_revision = true;
	comparison->is_rejoining |=
		link->handshake.expected.is_accelerator && fw_get_bits(word, FW_DL_REJOINING);
	if (revision == FW_PROTOCOL_REVISION)
		return;
	fw_fail(&refusal,
		"the far end speaks revision %u of flitway's protocol, and this end revision %u; "
		"upgrade %s end",
		revision, FW_PROTOCOL_REVISION,
		revision < FW_PROTOCOL_REVISION ? "the far" : "this");
	decide(link, refusal.text);
}

static void
note_digests(struct fw_agreement *agreement)
{
	atomic_store_explicit(&agreement->digests_differ,
			      agreement->comparison.own_digest != agreement->comparison.far_digest,
			      memory_order_relaxed);
}

static void
take_digest(struct fw_link *link, uint32_t low)
{
	struct fw_agreement *agreement = &link->handshake.agreement;
	struct fw_comparison *comparison = &agreement->comparison;

	comparison->far_digest =
		(uint64_t)comparison->far_digest_high << FW_DL_DIGEST_HALF_BITS | low;
	if (link->handshake.decision != FW_PEER_UNDECIDED) {
		note_digests(agreement);
	} else if (comparison->far_digest == comparison->own_digest) {
		decide(link, NULL);
	} else if (!comparison->exchanges_rosters) {
		comparison->exchanges_rosters = true;
		post_roster(link);
	}
}

/*
 * A program keeps the pod file that it opened, so once it has joined, others may come to its vpod
 * and go. The ends of a miswired link have different subjects, so only their IDs can be compared.
 */
static enum fw_roster_scope
scope_of(const struct fw_handshake *handshake)
{
	if (handshake->miswired)
		return FW_ROSTER_IDS;
	return handshake->agreement.comparison.is_rejoining ? FW_ROSTER_SUBJECT : FW_ROSTER_WHOLE;
}

static void
take_roster(struct fw_link *link, uint32_t word)
{
	struct fw_fifo *roster = &link->handshake.agreement.far_roster;
	struct fw_error difference;
	char character = 1;

	for (unsigned int index = 0; index < FW_DL_ROSTER_CHARACTERS && character != '\0'; index++)
		*(char *)fw_fifo_push(roster) = character = fw_dl_roster_character(word, index);
	if (roster->count > FW_LONGEST_ROSTER)
		decide(link, "the far end's roster is too long");
	else if (character == '\0')
		decide(link, fw_roster_compare(link->node->pod, fw_agreement_subject(link),
					       fw_fifo_at(roster, 0), scope_of(&link->handshake),
					       &difference) < 0
				     ? difference.text
				     : NULL);
}

void
fw_agreement_receive(struct fw_link *link, uint32_t word)
{
	struct fw_comparison *comparison = &link->handshake.agreement.comparison;
	const bool is_undecided = link->handshake.decision == FW_PEER_UNDECIDED;
	const uint32_t kind = word & FW_DL_KIND_MASK;

	if (!comparison->heard_revision) {
		if (is_undecided && kind == FW_DL_REVISION)
			take_revision(link, word);
		else if (is_undecided && kind == FW_DL_NEGOTIATION)
			decide(link,
			       "the far end runs an older release of flitway, and must be "
			       "upgraded; if it is not flitway, its kind must be \"external\"");
	} else if (kind == FW_DL_DIGEST_HIGH) {
		comparison->far_digest_high = fw_get_bits(word, FW_DL_DIGEST_HALF);
	} else if (kind == FW_DL_DIGEST_LOW) {
		take_digest(link, fw_get_bits(word, FW_DL_DIGEST_HALF));
	} else if (kind == FW_DL_ROSTER && is_undecided && comparison->exchanges_rosters) {
		take_roster(link, word);
	}
}

void
fw_agreement_review(struct fw_link *link, const struct fw_id_set *moved)
{
	struct fw_agreement *agreement = &link->handshake.agreement;
	const uint32_t subject = fw_agreement_subject(link);

	if (!link->session.bound || is_external(link) ||
	    own_digest(link) == agreement->comparison.own_digest)
		return;
	if (!link->up || (subject != FW_NONE && fw_id_set_has(moved, subject))) {
		fw_link_restart(link, 0, "a reload has moved its accelerator to another vpod");
		return;
	}
	agreement->comparison.own_digest = own_digest(link);
	if (subject != FW_NONE || !compares(link))
		return;
	if (!atomic_load_explicit(&agreement->digests_differ, memory_order_relaxed))
		agreement->moved = (struct fw_id_set){0};
	fw_id_set_join(&agreement->moved, moved);
	note_digests(agreement);
	post_digest(link);
	fw_link_activate(link);
}
