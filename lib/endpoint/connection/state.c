/* SPDX-License-Identifier: Apache-2.0 */
/* The requests that a connection sends for itself. They are never sent twice, only replaced. */
#include "endpoint/connection/connection.h"

struct fw_txn *
fw_control_begin(const struct fw_connections *all, const struct fw_connection *connection)
{
	const struct fw_ends *ends = &connection->ends;
	struct fw_txn *request;

	if (all->originator->free_tags.count == 0)
		return NULL;
	request = fw_txn_get(&all->endpoint->node->pool);
	request->header = (struct fw_txn_header){.src = ends->originator,
						 .dst = ends->completer,
						 .vc = ends->vc,
						 .traffic_class = ends->vc};
	fw_store64(request->auth_tag, 0);
	return request;
}

void
fw_control_submit(struct fw_connections *all, struct fw_connection *connection,
		  struct fw_txn *request, enum fw_control_request purpose, uint16_t token,
		  struct fw_streams *streams, uint16_t port)
{
	struct fw_tag *record;

	fw_originator_track(all->originator, &all->source, request, purpose);
	fw_originator_start_clock(all->originator, request->header.tag);
	record = &all->originator->tags[request->header.tag];
	record->connection = connection;
	record->token = token;
	fw_tag_list_move(all->originator, record, &connection->control, false);
	fw_connection_transmit(all, request, request, streams, port);
}

void
fw_control_cancel(struct fw_connections *all, struct fw_connection *connection, uint32_t plane)
{
	for (uint16_t tag = connection->control.count > 0 ? connection->control.first : FW_NO_TAG;
	     tag != FW_NO_TAG;) {
		struct fw_tag *record = &all->originator->tags[tag];

		tag = record->behind;
		if (plane == FW_NONE || all->endpoint->plane_of_port[record->port] == plane)
			fw_originator_complete(all->originator, record, FW_STATUS_TIMEOUT);
	}
}
