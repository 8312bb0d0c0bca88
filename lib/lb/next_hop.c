/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The load-balancing policies, which run on the node's worker. Each is a function that picks a
 * place in a table of shares, and has a row in pod/policy.h.
 */
#include "lb/next_hop.h"

#include "base/alloc.h"

/* A wait shorter than this is not worth a look at other ports. */
#define ACCEPTABLE_DELAY 500
#define PORTS_COMPARED 4
#define MUCH_BETTER 3
/* Beats that go one way together, so that small transactions still fill a quiet trunk's flits.
 * More would make the queues of busy trunks uneven. */
#define RUN FW_MAX_BEATS
#define GOLDEN_STEP ((uint32_t)(FW_GOLDEN_RATIO >> 32))

struct choice {
	const struct fw_next_hops *hops;
	struct fw_shares *table;
	const struct fw_txn_header *header;
};

static uint64_t
flow_hash(const struct choice *choice)
{
	const struct fw_txn_header *header = choice->header;
	/* A response may lack its source, and only the beats of one read need keep their order. */
	const uint64_t flow =
		header->kind == FW_REQUEST ? header->src : FW_MAX_ACCELERATORS + header->tag;

	return fw_mix(choice->hops->salt ^ (flow << 16 | header->dst << 2 | header->vc));
}

static bool
is_usable(const struct choice *choice, uint32_t place)
{
	return fw_port_is_usable(choice->hops, choice->table->ports->items[place],
				 choice->header->kind);
}

/*
 * By highest score, so that a further failure moves only the flows that it hits. If no usable port
 * has a share, any will do: the link states may be old, and else the next switch answers with the
 * status.
 */
static uint32_t
best_by_hash(const struct choice *choice)
{
	const uint64_t hash = flow_hash(choice);
	uint32_t best = FW_NONE;
	uint64_t best_score = 0;

	for (uint32_t place = 0; place < choice->table->ports->count; place++) {
		const uint64_t score = fw_mix(hash + place) >> 1 |
				       (uint64_t)fw_shares_use(choice->table, place) << 63;

		if (score >= best_score && is_usable(choice, place)) {
			best_score = score;
			best = place;
		}
	}
	return best;
}

static uint32_t
by_flow(const struct choice *choice)
{
	return (flow_hash(choice) >> 32) * choice->table->ports->count >> 32;
}

/* Steps of the golden ratio fall on each share as evenly as steps can, over any stretch. Unlike
 * round robin, they cannot keep in step with a sender that takes its destinations in turn. */
static uint32_t
next_point(const struct choice *choice)
{
	uint32_t *turns = &choice->table->turns[choice->header->kind];
	const uint32_t step = *turns / RUN + choice->table->first_step;

	*turns += FW_MAX(choice->header->beats, 1);
	return step * GOLDEN_STEP + (uint32_t)choice->hops->salt;
}

static uint32_t
by_share(const struct choice *choice)
{
	return fw_shares_pick(choice->table, next_point(choice));
}

static fw_time
delay_at(const struct choice *choice, uint32_t place)
{
	return fw_congestion_ahead(choice->hops->balancer, choice->table->ports->items[place],
				   choice->header);
}

/* Reports are a little old, so a transaction leaves its share's port only for a much better one. */
static uint32_t
by_congestion(const struct choice *choice)
{
	const uint32_t point = next_point(choice);
	uint32_t best = fw_shares_pick(choice->table, point);
	fw_time to_beat = delay_at(choice, best) / MUCH_BETTER;

	for (uint32_t other = 1; other < PORTS_COMPARED && to_beat > ACCEPTABLE_DELAY / MUCH_BETTER;
	     other++) {
		const uint32_t place = fw_shares_pick(choice->table, point + other * GOLDEN_STEP);
		const fw_time delay = delay_at(choice, place);

		if (delay < to_beat) {
			to_beat = delay;
			best = place;
		}
	}
	return best;
}

#define FUNCTION(constant, word, function, ...) function,
static uint32_t (*const policies[])(const struct choice *choice) = {FW_POLICY_TABLE(FUNCTION)};

static uint32_t
checked(const struct choice *choice, uint32_t place)
{
	return fw_likely(fw_shares_use(choice->table, place) && is_usable(choice, place))
		       ? place
		       : best_by_hash(choice);
}

/* A flow's place, counted from one; zero if it has none yet. */
static uint16_t *
pin_of(struct fw_balancer *balancer, const struct fw_txn_header *header)
{
	uint16_t **flows = &balancer->pinned[header->src];

	if (*flows == NULL)
		*flows = fw_calloc(FW_MAX_ACCELERATORS * FW_CHANNELS * FW_TXN_KINDS,
				   sizeof(**flows));
	return &(*flows)[(header->dst * FW_CHANNELS + header->vc) * FW_TXN_KINDS + header->kind];
}

void
fw_next_hop_pin(const struct fw_next_hops *hops, const struct fw_txn_header *request,
		uint32_t place)
{
	*pin_of(hops->balancer, request) = place + 1;
}

/* For a flow that relies on the fabric for order. It moves only if it must, or `may_move`. */
static uint32_t
pinned_place(const struct choice *choice, bool may_move)
{
	uint16_t *pin = pin_of(choice->hops->balancer, choice->header);

	if (may_move || *pin == 0 || !is_usable(choice, *pin - 1) ||
	    !choice->table->leads_on[*pin - 1])
		*pin = checked(choice, fw_shares_pick(choice->table, flow_hash(choice))) + 1;
	return *pin == 0 ? FW_NONE : *pin - 1U;
}

/* A hello or its answer is in clear, and comes when the stream before it has ended. */
uint16_t
fw_next_hop_of_stream(const struct fw_next_hops *hops, const struct fw_txn *txn)
{
	struct fw_txn_header flow = txn->header;
	const struct choice choice = {hops, fw_weights_for(&hops->balancer->weights, flow.dst),
				      &flow};
	uint32_t place;

	flow.tag = flow.src; /* which then names a flow of responses */
	place = pinned_place(&choice, !fw_txn_is_sealed(txn));
	return place == FW_NONE ? FW_NO_PORT : choice.table->ports->items[place];
}

uint16_t
fw_next_hop_among(const struct fw_next_hops *hops, const struct fw_txn_header *header)
{
	struct fw_weights *weights = &hops->balancer->weights;
	const struct choice choice = {hops, fw_weights_for(weights, header->dst), header};
	uint32_t place;

	if (fw_unlikely(header->kind == FW_REQUEST && !fw_pod_is_native(weights->pod, header->src)))
		place = pinned_place(&choice, false);
	else if (header->kind == FW_RESPONSE && header->beats == 1)
		place = checked(&choice, fw_shares_pick(choice.table, flow_hash(&choice)));
	else
		place = checked(&choice, policies[weights->policy](&choice));
	return place == FW_NONE ? FW_NO_PORT : choice.table->ports->items[place];
}
