/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Carries an engine's traffic between it and a link, on the worker of the core that has the link.
 * A secure vpod's tunnels end here, so each core opens and seals for its own links, and the engine
 * sees all in clear.
 */
#pragma once

#include "inc/circuit.h"
#include "switch/switch.h"

struct fw_tunnels {
	struct fw_circuit_owner owner;
	struct fw_tunnel_end *(*ends)[FW_MAX_ACCELERATORS]; /* by port and ID */
	fw_time due;
	struct fw_vpod_keys *keys[FW_MAX_ACCELERATORS]; /* by a vpod's ID on trunks */
};

int fw_tunnels_init(struct fw_switch_core *core, struct fw_error *error);
void fw_tunnels_free(struct fw_switch_core *core);

/* These take over a transaction or a run, which is for the engine or from it. */
void fw_tunnels_receive(struct fw_switch_core *core, struct fw_txn *txn);
void fw_tunnels_send(struct fw_switch_core *core, struct fw_txn *txn, uint16_t port);

/* For struct fw_circuit_ops, of any circuit in a switch. */
void fw_switch_release_for(struct fw_circuit *circuit, struct fw_txn *txn);
void fw_switch_split_for(struct fw_circuit *circuit, struct fw_txn *run,
			 struct fw_txn_list *singles);

/* Follows the links and acts on time-outs. Call it when `due` has come. */
void fw_tunnels_poll(struct fw_switch_core *core);

/*
 * Gives the core new keys, of which one vpod's is to be used, or with FW_NONE all; the old may then
 * be freed. That vpod's collectives go on under new masters. Its key before is accepted until the
 * next call.
 */
void fw_tunnels_rekey(struct fw_switch_core *core, struct fw_node_keys *keys, uint32_t vpod);
