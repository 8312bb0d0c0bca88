/* SPDX-License-Identifier: Apache-2.0 */
/* Defines the macros and the type of time that every library uses, on any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FW_CACHE_LINE 64
#define FW_ALIGNED __attribute__((aligned(FW_CACHE_LINE)))
#define FW_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define FW_INLINE static inline __attribute__((always_inline))
#define FW_UNUSED __attribute__((unused))

#define FW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FW_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FW_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define fw_likely(condition) __builtin_expect(!!(condition), 1)
#define fw_unlikely(condition) __builtin_expect(!!(condition), 0)

/* Nanoseconds, from an origin that the runtime chooses. */
typedef uint64_t fw_time;

#define FW_US UINT64_C(1000)
#define FW_MS (1000 * FW_US)
#define FW_SECOND (1000 * FW_MS)
#define FW_NEVER UINT64_MAX

static inline fw_time
fw_earlier(fw_time one, fw_time other)
{
	return FW_MIN(one, other);
}
