/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The ways in to a manager, each with management threads of its own. The control thread makes these
 * calls. It closes a server once the manager is closing, and NULL is allowed then.
 */
#pragma once

#include "mgmt/state.h"

#define FW_MOST_CLIENTS 64

/* The control socket. `name` is NULL for the default. Clients may connect before the start. */
struct fw_control_server *fw_control_server_open(struct fw_manager *manager, const char *name,
						 struct fw_error *error);
int fw_control_server_start(struct fw_control_server *server, struct fw_error *error);
void fw_control_server_close(struct fw_control_server *server);

/* Listens at [ADDRESS:]PORT. The address defaults to 127.0.0.1, and port 0 is any free one. */
struct fw_http *fw_http_open(struct fw_manager *manager, const char *where, struct fw_error *error);
int fw_http_start(struct fw_http *http, struct fw_error *error);
void fw_http_close(struct fw_http *http);

/* The path of the telemetry socket that DPDK has made, or NULL. To be freed. */
char *fw_dpdk_telemetry_socket(void);
/* Answers the commands under /flitway there. NULL ends that, once those under way are answered. */
void fw_dpdk_telemetry_serve(struct fw_manager *manager);
