/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a node has heard of the pod's links. Each end of a link speaks for its own side, and numbers
 * what it says, so that late news cannot replace newer. A switch's cores share one map.
 */
#pragma once

#include <stdatomic.h>

#include "pod/pod.h"

/* Worse is higher. A link is as bad as its worse side. */
enum fw_condition {
	FW_IN_SERVICE,
	FW_LAST_RESORT, /* drained, or lately flapping */
	FW_SUSPECT,	/* up, but silent or stalled */
	FW_OUT_OF_SERVICE,
};

/* Each side has one series of bulletins on each topic. In both, a higher value is worse. */
enum fw_topic {
	FW_TOPIC_CONDITION, /* an enum fw_condition */
	FW_TOPIC_FOLD,	    /* how often the rate is halved */
	FW_TOPICS,
};

/* A bulletin is a version above a value. Zero says that nothing has happened yet. */
#define FW_BULLETIN_VALUE 1, 0
#define FW_BULLETIN_VERSION 10, 2
#define FW_BULLETIN_VERSIONS 512

/* What a series of bulletins is about. */
struct fw_subject {
	uint32_t link;
	uint8_t side, topic;
};

struct fw_link_news {
	_Atomic uint16_t bulletins[FW_TOPICS];
	_Atomic uint64_t congestion; /* when the report lapses, above its level */
};

struct fw_link_map {
	struct fw_index_list announced; /* links; only these ever have news */
	struct fw_link_news (*news)[2]; /* by link and side */
	atomic_uint changes;		/* of bulletins */
};

struct fw_link_map *fw_link_map_create(const struct fw_pod *pod);
void fw_link_map_destroy(struct fw_link_map *map);

/* Keeps a bulletin if it is newer than the one there. Returns whether it was. */
bool fw_link_map_offer(struct fw_link_map *map, struct fw_subject subject, uint16_t bulletin);

/* Issues the next bulletin of one's own side, unless the last has that value already. */
bool fw_link_map_declare(struct fw_link_map *map, struct fw_subject subject, unsigned int value);

/* Makes it as if nothing had been heard of this side of a link. */
void fw_link_map_forget(struct fw_link_map *map, uint32_t link, unsigned int side);

static inline uint16_t
fw_link_map_bulletin(const struct fw_link_map *map, struct fw_subject subject)
{
	return atomic_load_explicit(&map->news[subject.link][subject.side].bulletins[subject.topic],
				    memory_order_relaxed);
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
fw_link_map_set_level(struct fw_link_map *map, uint32_t link, unsigned int side, uint8_t level,
		      fw_time lapses)
{
	atomic_store_explicit(&map->news[link][side].congestion, lapses << 8 | level,
			      memory_order_relaxed);
}

/* Zero once the report has lapsed, so a lost "all clear" does no lasting harm. */
static inline uint8_t
fw_link_map_level(const struct fw_link_map *map, uint32_t link, unsigned int side, fw_time now)
{
	const uint64_t report =
		atomic_load_explicit(&map->news[link][side].congestion, memory_order_relaxed);

	return (int64_t)(report - (now << 8)) > 0 ? (uint8_t)report : 0;
}
