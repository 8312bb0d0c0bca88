/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps the newest link-state advertisement of each link, on any worker of the node. */
#include "lb/lsdb.h"

#include <stdlib.h>

#include "base/alloc.h"

struct fw_lsdb *
fw_lsdb_create(const struct fw_pod *pod, bool has_balancer)
{
	struct fw_lsdb *lsdb = fw_calloc(1, sizeof(*lsdb));

	lsdb->lsas = fw_calloc(pod->link_count, sizeof(*lsdb->lsas));
	if (has_balancer)
		lsdb->congestion = fw_calloc(pod->link_count, sizeof(*lsdb->congestion));
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (fw_link_is_announced(pod, &pod->links[link]))
			fw_index_list_add(&lsdb->announced, link);
	}
	return lsdb;
}

void
fw_lsdb_destroy(struct fw_lsdb *lsdb)
{
	if (lsdb == NULL)
		return;
	free(lsdb->announced.items);
	free((void *)lsdb->lsas);
	free((void *)lsdb->congestion);
	free(lsdb);
}

/* Versions wrap. Where they cannot tell, the higher LSA wins, and its owner then corrects it. */
static bool
is_newer(uint16_t lsa, uint16_t known)
{
	const unsigned int ahead =
		(fw_get_bits(lsa, FW_LSA_VERSION) - fw_get_bits(known, FW_LSA_VERSION)) %
		FW_LSA_VERSIONS;

	if (lsa == 0 || known == 0 || ahead % (FW_LSA_VERSIONS / 2) == 0)
		return lsa > known;
	return ahead < FW_LSA_VERSIONS / 2;
}

bool
fw_lsdb_install(struct fw_lsdb *lsdb, struct fw_lsa_key key, uint16_t lsa)
{
	_Atomic uint16_t *place = &lsdb->lsas[key.link][key.side][key.type];
	uint16_t known = fw_lsdb_lookup(lsdb, key);

	do {
		if (!is_newer(lsa, known))
			return false;
	} while (!atomic_compare_exchange_weak(place, &known, lsa));
	/* Release pairs with the acquire of each core that then looks for what has changed. */
	atomic_fetch_add_explicit(&lsdb->changes, 1, memory_order_release);
	return true;
}

bool
fw_lsdb_originate(struct fw_lsdb *lsdb, struct fw_lsa_key key, unsigned int value)
{
	const uint16_t known = fw_lsdb_lookup(lsdb, key);
	const unsigned int version = fw_get_bits(known, FW_LSA_VERSION) % (FW_LSA_VERSIONS - 1) + 1;

	return fw_get_bits(known, FW_LSA_VALUE) != value &&
	       fw_lsdb_install(lsdb, key, fw_put_bits(version, FW_LSA_VERSION) | value);
}

void
fw_lsdb_flush(struct fw_lsdb *lsdb, uint32_t link, unsigned int side)
{
	for (unsigned int type = 0; type < FW_LSA_TYPES; type++) {
		if (atomic_exchange(&lsdb->lsas[link][side][type], 0) != 0)
			atomic_fetch_add_explicit(&lsdb->changes, 1, memory_order_release);
	}
}
