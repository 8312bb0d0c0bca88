/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Sends the probes that let requests be short, on the accelerator's worker. A short request has
 * room for only three epoch numbers, so one may be used only when no older request with it is left
 * in the fabric. Each path keeps a connection's requests in order, so that is known once a probe
 * has come through every path. Until then requests are long, and just as safe.
 */
#include "endpoint/connection/connection.h"

#include "lb/paths.h"

#define ALL_SHORT_EPOCHS ((1 << FW_FIRST_LONG_EPOCH) - 2)
/* So probes take a fiftieth of a connection's bytes. Long requests cost it twice that. */
#define REQUESTS_PER_PROBE 32
#define REQUESTS_TO_RETRY 8192
#define MOST_PROBES 16

/* How many requests pay for the next probes. */
static uint32_t
requests_to_wait(const struct fw_connection *connection)
{
	const struct fw_node *node = connection->node;
	uint64_t path = connection->flush.path;
	uint32_t probes = 0;

	if (connection->flush.clean != 0)
		return 1;
	do {
		path = fw_next_path(node->pod, node->index, connection->ends.completer, path);
	} while (++probes < MOST_PROBES && path != FW_FIRST_PATH);
	return probes * REQUESTS_PER_PROBE;
}

void
fw_flush_reset(struct fw_connection *connection)
{
	connection->flush = (struct fw_flush){.clean = connection->flush.clean};
	connection->flush.countdown = requests_to_wait(connection);
}

static bool
send_probe(struct fw_connection *connection, uint64_t path, bool is_routed)
{
	struct fw_flush *flush = &connection->flush;
	struct fw_hello probe = {FW_HELLO_VERSION,
				 FW_HELLO_PROBE,
				 flush->asked,
				 .round = connection->round,
				 .incarnation = connection->endpoint->incarnation,
				 .token = connection->stamp.token};
	struct fw_txn *request;
	uint16_t port;

	if (connection->originator->free_tags.count <= FW_TAGS_FOR_RECOVERY / 2)
		return false;
	request = fw_connection_buffer(connection);
	memcpy(probe.random, &flush->nonce, sizeof(flush->nonce));
	fw_request_hello(request, &probe);
	if (is_routed) {
		request->header.address = fw_path_address(path, true);
		port = fw_path_follow(connection->all->next_hops, request);
	} else {
		port = fw_next_hop(connection->all->next_hops, &request->header);
	}
	if (!fw_connection_may_use(connection, port)) {
		fw_txn_put(&connection->node->pool, request);
		return false;
	}
	flush->probes++;
	fw_control_submit(connection, request, FW_CONTROL_PROBE, port);
	return true;
}

void
fw_flush_advance(struct fw_connection *connection)
{
	struct fw_node *node = connection->node;
	struct fw_flush *flush = &connection->flush;

	fw_control_cancel(connection, FW_NONE);
	flush->countdown = REQUESTS_TO_RETRY;
	flush->probes = 0;
	flush->nonce = fw_random_next(&node->random);
	flush->asked = flush->clean != 0 ? __builtin_ctz(flush->clean) : 0;
	if (flush->asked != 0) {
		send_probe(connection, FW_FIRST_PATH, false);
		return;
	}
	for (flush->next_path = flush->path;
	     flush->probes < MOST_PROBES && send_probe(connection, flush->next_path, true);) {
		flush->next_path = fw_next_path(node->pod, node->index, connection->ends.completer,
						flush->next_path);
		if (flush->next_path == FW_FIRST_PATH)
			break;
	}
}

void
fw_flush_take(struct fw_connection *connection, const struct fw_hello *answer)
{
	struct fw_flush *flush = &connection->flush;

	if (fw_load64(answer->random) != flush->nonce || answer->token != connection->stamp.token ||
	    --flush->probes > 0)
		return;
	if (flush->asked == 0) {
		flush->path = flush->next_path;
		flush->clean = flush->path == FW_FIRST_PATH ? ALL_SHORT_EPOCHS : 0;
		flush->countdown = requests_to_wait(connection);
	} else if (answer->epoch == flush->asked) {
		connection->stamp.short_epoch = flush->asked;
		flush->clean &= ~(1 << flush->asked);
	}
}
