/* SPDX-License-Identifier: Apache-2.0 */
/* /metrics and /healthz, on one thread of libmicrohttpd's. */
#pragma once

#include "mgmt/state.h"

/* Listens at [ADDRESS:]PORT. The address defaults to 127.0.0.1, and port 0 is any free one. */
struct fw_http *fw_http_open(struct fw_manager *manager, const char *where, struct fw_error *error);
int fw_http_start(struct fw_http *http, struct fw_error *error);

/* NULL is allowed. */
void fw_http_close(struct fw_http *http);
