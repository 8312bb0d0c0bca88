/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Answers the control socket, with a thread for each client. Clients, a request's length, and the
 * time to send one or to read an answer are all limited.
 */
#pragma once

#include "mgmt/state.h"

#define FW_MOST_CLIENTS 64

/* `name` is NULL for the default. Clients may connect from now on, and wait for the start. */
struct fw_control_server *fw_control_server_open(struct fw_manager *manager, const char *name,
						 struct fw_error *error);
int fw_control_server_start(struct fw_control_server *server, struct fw_error *error);

/* Once the manager is closing. NULL is allowed. */
void fw_control_server_close(struct fw_control_server *server);
