/* SPDX-License-Identifier: Apache-2.0 */
/* These functions are private to lib/endpoint, and run on the node's worker. */
#pragma once

#include "endpoint/accelerator.h"

static inline struct fw_accelerator *
fw_accelerator_of(struct fw_node *node)
{
	return FW_CONTAINER(node, struct fw_accelerator, node);
}

/* As in fw_node_ops. */
void fw_rx_deliver(struct fw_node *node, struct fw_txn_list *burst);
void fw_tx_retire(struct fw_node *node, struct fw_txn_list *gone);
void fw_tx_reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired);

/* These empty the accelerator's lists of those names. */
void fw_rx_serve_looped(struct fw_accelerator *accelerator);
void fw_tx_send_unblocked(struct fw_accelerator *accelerator);
void fw_tx_fail_pathless(struct fw_accelerator *accelerator);

/* A link has gone down, with what was on it. */
void fw_tx_lose_port(struct fw_accelerator *accelerator, uint16_t port);
