/* SPDX-License-Identifier: Apache-2.0 */
/* Seals and opens an engine's traffic in secure vpods, on the engine's worker. */
#pragma once

#include "inc/engine/buffers.h"

void fw_engine_init_keys(struct fw_engine *engine);
void fw_engine_free_keys(struct fw_engine *engine);
/* The ID that a member's collectives have on trunks. */
uint16_t fw_engine_trunk_id(const struct fw_pod *pod, uint16_t member);
const struct fw_tunnel *fw_engine_tunnel(struct fw_engine *engine, uint16_t port, uint16_t id);
/* Opens it in place. If it is a hello or does not open, takes it over and returns false. */
bool fw_engine_open(struct fw_engine *engine, struct fw_txn *txn);
void fw_engine_send_sealed(struct fw_engine *engine, struct fw_txn *txn, uint16_t port);
void fw_engine_poll_tunnels(struct fw_engine *engine);

/* Takes over a transaction for the neighbour at `port`. */
static inline void
fw_engine_send(struct fw_engine *engine, struct fw_txn *txn, uint16_t port)
{
	if (fw_pod_secure_vpod(engine->node->pod, txn->header.src) != NULL)
		fw_engine_send_sealed(engine, txn, port);
	else
		engine->host->send(engine->host, txn, port);
}

static inline void
fw_engine_abandon(struct fw_engine *engine, uint16_t port, uint16_t id)
{
	engine->abandon(engine, port, id);
}
