/* SPDX-License-Identifier: Apache-2.0 */
/* A member of a secure vpod has a tunnel to the engine at each port, driven by its worker. */
#pragma once

#include "endpoint/accelerator.h"
#include "inc/tunnel.h"

struct fw_member_tunnels;

/* NULL if the accelerator's vpod is open. Otherwise it sets the accelerator's `tunnel_ops`. */
struct fw_member_tunnels *fw_tunnels_create(struct fw_accelerator *accelerator);
/* NULL is allowed. */
void fw_tunnels_destroy(struct fw_member_tunnels *tunnels);

struct fw_tunnel *fw_tunnels_at(struct fw_member_tunnels *tunnels, uint16_t port);

/* If the request that is being served is a hello, turns it into its answer. */
bool fw_tunnels_answer_hello(struct fw_member_tunnels *tunnels, struct fw_txn *request);

/* For the service's poll, before anything is sent. Returns when it next must be called. */
fw_time fw_tunnels_poll(struct fw_member_tunnels *tunnels);

/* Whether a hello is due. */
bool fw_tunnels_have_hello(const struct fw_member_tunnels *tunnels);
/* Submits one, if it can. Its cookie is FW_HELLO_COOKIE. */
bool fw_tunnels_send_hello(struct fw_member_tunnels *tunnels, struct fw_source *source);

#define FW_HELLO_COOKIE UINT64_MAX
