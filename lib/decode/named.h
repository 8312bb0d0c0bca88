/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps structures that start with a 64-bit name in a tree of tsearch(), on the caller's thread.
 * Free the tree with tdestroy().
 */
#pragma once

#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"

static inline int
fw_named_compare(const void *first, const void *second)
{
	const uint64_t one = *(const uint64_t *)first, other = *(const uint64_t *)second;

	return (one > other) - (one < other);
}

/* NULL if there is none. */
static inline void *
fw_named_find(void *const *tree, uint64_t name)
{
	void **found = tfind(&name, tree, fw_named_compare);

	return found == NULL ? NULL : *found;
}

/* Finds it, or adds one that is zero but for its name. */
static inline void *
fw_named_make(void **tree, uint64_t name, size_t size)
{
	uint64_t *item = fw_named_find(tree, name);

	if (item != NULL)
		return item;
	item = fw_calloc(1, size);
	*item = name;
	if (tsearch(item, tree, fw_named_compare) == NULL)
		abort();
	return item;
}
