/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Each next hop's share of the traffic to a destination, as one worker keeps it. All accelerators
 * on one switch have one table, so the work after a change does not grow with their number.
 */
#pragma once

#include "lb/lsdb.h"

/* What the shares of a table add up to, unless they are all zero. */
#define FW_WHOLE_SHARE (1 << 24)

struct fw_shares {
	const struct fw_index_list *ports;
	uint32_t *running_sums; /* by place in `ports`; NULL until it is first used */
	bool *leads_on;		/* likewise: the port has a way there, if only as a last resort */
	uint32_t generation;	/* of the weights, when it was computed */
	uint32_t turns[2];	/* for requests and responses */
	/* Destinations that are served in turn, each with its own table, must not all pick the same
	 * port at once. So each starts at a different place in the sequence of picks. */
	uint16_t first_step;
	uint16_t id; /* of one of its destinations */
};

struct fw_weights {
	const struct fw_pod *pod;
	uint32_t node;
	enum fw_policy policy;
	uint8_t *link_states; /* enum fw_lsa_state, by link; the owner's to change */
	uint8_t *halvings;    /* of the rate; likewise */
	uint32_t generation;
	uint16_t table_of_id[FW_MAX_ACCELERATORS];
	struct fw_shares *tables; /* those of switches first */
	uint32_t table_count, switch_table_count;
	uint64_t writes; /* of tables, whose shares changed */

	/* While a table is computed: by node, and by place. */
	double *reach, *scratch;
	uint32_t *reach_stamp, stamp;
};

void fw_weights_init(struct fw_weights *weights, const struct fw_pod *pod, uint32_t node,
		     enum fw_policy policy);
void fw_weights_free(struct fw_weights *weights);

/* Brings the tables of switches up to date with `link_states`, before and after these change. */
void fw_weights_refresh_all(struct fw_weights *weights);
void fw_weights_refresh(struct fw_weights *weights, struct fw_shares *table);

/* For a destination with several next hops. */
static inline struct fw_shares *
fw_weights_for(struct fw_weights *weights, uint16_t id)
{
	struct fw_shares *table = &weights->tables[weights->table_of_id[id]];

	if (fw_unlikely(table->generation != weights->generation))
		fw_weights_refresh(weights, table);
	return table;
}

static inline bool
fw_shares_use(const struct fw_shares *table, uint32_t place)
{
	return table->running_sums[place] != (place == 0 ? 0 : table->running_sums[place - 1]);
}

/* The place whose share covers `point`, of all 32-bit values. The last, if none has a share. */
static inline uint32_t
fw_shares_pick(const struct fw_shares *table, uint32_t point)
{
	uint32_t place = 0;

	point /= UINT32_MAX / FW_WHOLE_SHARE + 1;
	for (uint32_t left = table->ports->count; left > 1; left -= left / 2)
		place += table->running_sums[place + left / 2 - 1] <= point ? left / 2 : 0;
	return place;
}
