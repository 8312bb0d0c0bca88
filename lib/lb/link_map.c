/* SPDX-License-Identifier: Apache-2.0 */
#include "lb/link_map.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/bytes.h"

struct fw_link_map *
fw_link_map_create(const struct fw_pod *pod)
{
	struct fw_link_map *map = fw_calloc(1, sizeof(*map));

	map->news = fw_calloc(pod->link_count, sizeof(*map->news));
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (fw_link_is_announced(pod, &pod->links[link]))
			fw_index_list_add(&map->announced, link);
	}
	return map;
}

void
fw_link_map_destroy(struct fw_link_map *map)
{
	if (map == NULL)
		return;
	free(map->announced.items);
	free(map->news);
	free(map);
}

/* Versions wrap. Where they cannot tell, the higher bulletin wins, and its owner then corrects it.
 */
static bool
is_newer(uint16_t bulletin, uint16_t known)
{
	const unsigned int ahead = (fw_get_bits(bulletin, FW_BULLETIN_VERSION) -
				    fw_get_bits(known, FW_BULLETIN_VERSION)) %
				   FW_BULLETIN_VERSIONS;

	if (bulletin == 0 || known == 0 || ahead % (FW_BULLETIN_VERSIONS / 2) == 0)
		return bulletin > known;
	return ahead < FW_BULLETIN_VERSIONS / 2;
}

bool
fw_link_map_offer(struct fw_link_map *map, struct fw_subject subject, uint16_t bulletin)
{
	_Atomic uint16_t *place = &map->news[subject.link][subject.side].bulletins[subject.topic];
	uint16_t known = fw_link_map_bulletin(map, subject);

	do {
		if (!is_newer(bulletin, known))
			return false;
	} while (!atomic_compare_exchange_weak(place, &known, bulletin));
	/* Release pairs with the acquire of each core that then looks for what has changed. */
	atomic_fetch_add_explicit(&map->changes, 1, memory_order_release);
	return true;
}

bool
fw_link_map_declare(struct fw_link_map *map, struct fw_subject subject, unsigned int value)
{
	const uint16_t known = fw_link_map_bulletin(map, subject);
	const unsigned int version =
		fw_get_bits(known, FW_BULLETIN_VERSION) % (FW_BULLETIN_VERSIONS - 1) + 1;

	return fw_get_bits(known, FW_BULLETIN_VALUE) != value &&
	       fw_link_map_offer(map, subject, fw_put_bits(version, FW_BULLETIN_VERSION) | value);
}

void
fw_link_map_forget(struct fw_link_map *map, uint32_t link, unsigned int side)
{
	for (unsigned int topic = 0; topic < FW_TOPICS; topic++) {
		if (atomic_exchange(&map->news[link][side].bulletins[topic], 0) != 0)
			atomic_fetch_add_explicit(&map->changes, 1, memory_order_release);
	}
}
