/* SPDX-License-Identifier: Apache-2.0 */
/* Hands out slabs, on their pool's worker. */
#include "ualink/tl/slab.h"

uint8_t *
fw_slab_replace(struct fw_slab_pool *pool)
{
	struct fw_slab *slab = pool->free;

	if (slab != NULL)
		pool->free = slab->next_free;
	else if (pool->touched < pool->capacity)
		slab = &pool->slabs[pool->touched++];
	else
		return NULL;
	/* The one before has users, or it would have had room. The last of them frees it. */
	pool->current = slab;
	pool->filled = 0;
	return slab->bytes;
}
