/* SPDX-License-Identifier: Apache-2.0 */
/* Link-state advertisements as DL messages, on the worker of the link that carries them. */
#pragma once

#include "lb/lsdb.h"
#include "ualink/dl/message.h"
#include "ualink/node.h"

uint32_t fw_lsa_message(struct fw_lsa_key key, uint16_t lsa);

/* Whether an LSA or a congestion report came from a switch, and is about a switch's side of an
 * announced link. So an accelerator cannot steer the pod. */
bool fw_lsa_is_credible(const struct fw_link *link, uint32_t word);

/* Installs the LSA in a DL message, and ignores any other message. Returns whether it was news. */
bool fw_lsa_receive(struct fw_lsdb *lsdb, const struct fw_link *link, uint32_t word);

/* Whether a DL message is an LSA on which the weights of next hops depend. */
static inline bool
fw_lsa_steers(uint32_t word)
{
	const unsigned int message_class = fw_get_bits(word, FW_DL_CLASS);

	return message_class == FW_DL_LINK_STATE_CLASS || message_class == FW_DL_FOLD_CLASS;
}
