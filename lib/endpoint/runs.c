/* SPDX-License-Identifier: Apache-2.0 */
/* Decides how many requests may go as a run, and builds it, on the accelerator's worker. */
#include "endpoint/runs.h"

#include "endpoint/rxtx.h"

static struct fw_txn_header
header_of(const struct fw_accelerator *accelerator, const struct fw_run_request *request)
{
	const bool writes = request->command != FW_READ;

	return (struct fw_txn_header){
		.address = request->address,
		.src = accelerator->node.config->id,
		.dst = request->dst,
		.length = request->length,
		.vc = request->vc,
		.beats = writes * request->length / FW_BEAT,
		.halves = writes * request->length / FW_HALF,
		.command = request->command,
		.attr = writes ? 0 : FW_READ_ALL_BYTES,
		.traffic_class = request->vc,
	};
}

/* One run lies within a page, has consecutive tags, and fits its destination's window. */
static uint32_t
count_allowed(struct fw_accelerator *accelerator, const struct fw_run_request *request)
{
	struct fw_originator *originator = &accelerator->originator;
	const uint32_t longest =
		accelerator->endpoint.keys != NULL ? FW_LONGEST_SEALED_RUN : FW_LONGEST_RUN;
	const uint32_t in_page =
		(FW_ORDER_PAGE - request->address % FW_ORDER_PAGE) / request->stride;
	const uint32_t room = fw_originator_room_for(originator, request->dst);
	const uint32_t most = FW_MIN(FW_MIN(request->count, longest), FW_MIN(in_page, room));

	return most == 0 ? 0 : fw_free_tags_in_a_row(&originator->free_tags, most);
}

enum fw_room
fw_accelerator_begin_run(struct fw_accelerator *accelerator, struct fw_run_request *request)
{
	struct fw_connection *connection =
		fw_connections_ready_for_runs(&accelerator->connections, request->dst, request->vc);
	struct fw_txn_header header = header_of(accelerator, request);
	enum fw_order_verdict verdict;

	if (connection == NULL || accelerator->originator.unblocked.head != NULL)
		return FW_ONLY_SINGLY;
	request->count = count_allowed(accelerator, request);
	if (request->count == 0)
		return fw_originator_spare_tags(&accelerator->originator) == 0
			       ? FW_NO_ROOM
			       : FW_NO_ROOM_FOR_DESTINATION;
	request->port = fw_next_hop(&accelerator->next_hops, &header);
	if (!fw_connection_carries_runs(connection, request->port))
		return FW_ONLY_SINGLY;
	if (fw_tx_is_backlogged(accelerator, request->port, request->vc))
		return accelerator->node.link_count == 1 ? FW_NO_ROOM : FW_NO_ROOM_FOR_DESTINATION;
	header.run_length = request->count;
	verdict = fw_block_order_try_run(&accelerator->originator.order, &header, request->stride,
					 &request->follows);
	if (verdict != FW_MAY_GO)
		return verdict == FW_MUST_WAIT ? FW_NO_ROOM_FOR_DESTINATION : FW_ONLY_SINGLY;
	if (header.halves == 0)
		return FW_ROOM;
	/* A sealed copy goes beside the data. */
	request->data = fw_slab_room(&accelerator->node.pool.slabs,
				     (accelerator->endpoint.keys != NULL ? 2 : 1) * request->count *
					     request->length);
	return request->data != NULL ? FW_ROOM : FW_ONLY_SINGLY;
}

FW_VECTORIZED void
fw_accelerator_submit_run(struct fw_accelerator *accelerator, struct fw_source *source,
			  const struct fw_run_request *request, uint64_t cookie)
{
	struct fw_slab_pool *slabs = &accelerator->node.pool.slabs;
	struct fw_txn *run = fw_txn_get(&accelerator->node.pool);
	const struct fw_txn_header header = header_of(accelerator, request);
	const fw_run_item step = fw_put_bits(request->stride / 4, FW_ITEM_ADDR) |
				 fw_put_bits(header.halves, FW_ITEM_PLACE);
	fw_run_item item = fw_item_of(&header);
	struct fw_tag *record;

	run->header = header;
	run->header.run_length = request->count;
	run->slab = NULL;
	fw_store64(run->auth_tag, 0);
	if (header.halves > 0) {
		run->slab = slabs->current;
		item |= fw_item_place(run->slab, request->data);
		fw_slab_take(slabs, request->data + request->count * request->length,
			     request->count);
	}
	for (uint32_t index = 0; index < FW_LONGEST_RUN; index++, item += step)
		run->items[index] = item;
	record = fw_originator_track_run(&accelerator->originator, source, run, cookie);
	fw_block_order_start_run(&accelerator->originator.order, &run->header, request->stride);
	fw_connections_send_run(&accelerator->connections, record, run, request->follows,
				request->port);
}
