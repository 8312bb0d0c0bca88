/* SPDX-License-Identifier: Apache-2.0 */
/* Encodes, checks and decodes link-state advertisements, on the node's worker. */
#include "lb/lsa.h"

static const struct {
	uint8_t message_class, highest_value;
} types[FW_LSA_TYPES] = {
	[FW_LSA_STATE] = {FW_DL_LINK_STATE_CLASS, FW_OUT_OF_SERVICE},
	[FW_LSA_FOLD] = {FW_DL_FOLD_CLASS, FW_FLAPPING},
	[FW_LSA_DEAD] = {FW_DL_DEAD_LINK_CLASS, true},
};

/* The wire numbers the last two states the other way round. This converts either way. */
static uint16_t
recode(struct fw_lsa_key key, uint16_t lsa)
{
	return lsa ^ (key.type == FW_LSA_STATE && fw_get_bits(lsa, FW_LSA_VALUE) >= FW_SUSPECT);
}

uint32_t
fw_lsa_message(struct fw_lsa_key key, uint16_t lsa)
{
	return fw_put_bits(types[key.type].message_class, FW_DL_CLASS) |
	       fw_put_bits(key.link, FW_DL_LINK) | fw_put_bits(key.side, FW_DL_SIDE) |
	       fw_put_bits(recode(key, lsa), FW_DL_ADVERTISEMENT);
}

bool
fw_lsa_is_credible(const struct fw_link *link, uint32_t word)
{
	const struct fw_pod *pod = link->node->pod;
	const uint32_t index = fw_get_bits(word, FW_DL_LINK);

	return link->peer_kind == FW_NODE_SWITCH && index < pod->link_count &&
	       fw_link_is_announced(pod, &pod->links[index]) &&
	       pod->links[index].nodes[fw_get_bits(word, FW_DL_SIDE)] >= pod->accelerator_count;
}

bool
fw_lsa_receive(struct fw_lsdb *lsdb, const struct fw_link *link, uint32_t word)
{
	const uint16_t lsa = fw_get_bits(word, FW_DL_ADVERTISEMENT);
	struct fw_lsa_key key = {fw_get_bits(word, FW_DL_LINK), fw_get_bits(word, FW_DL_SIDE), 0};

	while (key.type < FW_LSA_TYPES &&
	       types[key.type].message_class != fw_get_bits(word, FW_DL_CLASS))
		key.type++;
	return key.type < FW_LSA_TYPES && fw_lsa_is_credible(link, word) &&
	       fw_get_bits(lsa, FW_LSA_VALUE) <= types[key.type].highest_value &&
	       fw_lsdb_install(lsdb, key, recode(key, lsa));
}
