/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Sets of counters, for any thread. A set is declared once, as a list of X(name, help), from which
 * come its structure, its names in reports and its HELP lines in metrics.
 */
#pragma once

#include <string.h>

#include "base/common.h"

struct fw_counter {
	const char *name; /* NULL ends a table */
	const char *help;
};

#define FW_DECLARE_COUNTER(name, help) uint64_t name;
#define FW_DESCRIBE_COUNTER(name, help) {#name, help},

/* The counter `index` of a structure that holds only counters. */
static inline uint64_t
fw_counter_at(const void *counters, size_t index)
{
	uint64_t value;

	memcpy(&value, (const uint64_t *)counters + index, sizeof(value));
	return value;
}

static inline void
fw_counters_add_bytes(void *sums, const void *counters, size_t size)
{
	for (size_t index = 0; index < size / sizeof(uint64_t); index++) {
		const uint64_t sum = fw_counter_at(sums, index) + fw_counter_at(counters, index);

		memcpy((uint64_t *)sums + index, &sum, sizeof(sum));
	}
}

/* Adds one such structure to another. The condition has the compiler compare their types. */
#define FW_COUNTERS_ADD(sums, counters) \
	fw_counters_add_bytes(sums, true ? (counters) : (sums), sizeof(*(sums)))
