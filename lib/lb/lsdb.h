/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The link-state database. Each end of a link originates numbered advertisements (LSAs) for its own
 * side, so that a late one cannot replace a newer. The workers of a switch's cores share one
 * database, without a lock.
 */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "pod/pod.h"

/* Worse is higher. A link is as bad as its worse side. */
enum fw_lsa_state {
	FW_IN_SERVICE,
	FW_LAST_RESORT, /* drained, or lately flapping */
	FW_SUSPECT,	/* up, but silent or stalled */
	FW_OUT_OF_SERVICE,
};

/* Each side has one series of LSAs of each type. In all, a higher value is worse. */
enum fw_lsa_type {
	FW_LSA_STATE, /* an enum fw_lsa_state */
	FW_LSA_FOLD,  /* how often the rate is halved; or FW_FLAPPING */
	FW_LSA_DEAD,  /* one if it is known to be dead; no weight depends on that */
	FW_LSA_TYPES,
};

/* In place of a fold: no rate can be relied on, so a link that is only drained is better. */
#define FW_FLAPPING 3

/* An LSA is a version above a value. Zero says that nothing has happened yet. */
#define FW_LSA_VALUE 1, 0
#define FW_LSA_VERSION 10, 2
#define FW_LSA_VERSIONS 512

/* What a series of LSAs is about. */
struct fw_lsa_key {
	uint32_t link;
	uint8_t side, type;
};

struct fw_lsdb {
	struct fw_index_list announced;		   /* links; only these ever have LSAs */
	_Atomic uint16_t (*lsas)[2][FW_LSA_TYPES]; /* by link, side and type */
	/* By link and side: when the report lapses, above its level. NULL without a balancer. */
	_Atomic uint64_t (*congestion)[2];
	atomic_uint changes; /* of LSAs */
};

struct fw_lsdb *fw_lsdb_create(const struct fw_pod *pod, bool has_balancer);
void fw_lsdb_destroy(struct fw_lsdb *lsdb);

/* Keeps an LSA if it is newer than the one there. Returns whether it was. */
bool fw_lsdb_install(struct fw_lsdb *lsdb, struct fw_lsa_key key, uint16_t lsa);

/* Issues the next LSA of one's own side, unless the last has that value already. */
bool fw_lsdb_originate(struct fw_lsdb *lsdb, struct fw_lsa_key key, unsigned int value);

/* Makes it as if nothing had been received about this side of a link. */
void fw_lsdb_flush(struct fw_lsdb *lsdb, uint32_t link, unsigned int side);

static inline uint16_t
fw_lsdb_lookup(const struct fw_lsdb *lsdb, struct fw_lsa_key key)
{
	return atomic_load_explicit(&lsdb->lsas[key.link][key.side][key.type],
				    memory_order_relaxed);
}

static inline unsigned int
fw_lsdb_value(const struct fw_lsdb *lsdb, struct fw_lsa_key key)
{
	return fw_get_bits(fw_lsdb_lookup(lsdb, key), FW_LSA_VALUE);
}

/* A level is a queueing delay in eight bits: a power of two, and eighths of it. */
static inline uint8_t
fw_level_of(fw_time delay)
{
	const unsigned int shift = 60 - __builtin_clzll(delay | 8);

	return FW_MIN(8 * shift + (delay >> shift), UINT8_MAX);
}

static inline fw_time
fw_delay_of(uint8_t level)
{
	return level < 8 ? level : (fw_time)(8 + level % 8) << (level / 8 - 1);
}

static inline void
fw_lsdb_set_level(struct fw_lsdb *lsdb, uint32_t link, unsigned int side, uint8_t level,
		  fw_time lapses)
{
	atomic_store_explicit(&lsdb->congestion[link][side], lapses << 8 | level,
			      memory_order_relaxed);
}

/* Zero once the report has lapsed, so a lost "all clear" does no lasting harm. */
static inline uint8_t
fw_lsdb_level(const struct fw_lsdb *lsdb, uint32_t link, unsigned int side, fw_time now)
{
	const uint64_t report =
		atomic_load_explicit(&lsdb->congestion[link][side], memory_order_relaxed);

	return (int64_t)(report - (now << 8)) > 0 ? (uint8_t)report : 0;
}
