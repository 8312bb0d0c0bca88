/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The commands under /flitway in DPDK's telemetry. They give the control socket's figures. The
 * control thread makes these calls.
 */
#pragma once

#include "mgmt/state.h"

/* The path of the socket that DPDK has made, or NULL. To be freed. */
char *fw_dpdk_telemetry_socket(void);

/* NULL ends that, once the commands that are under way have been answered. */
void fw_dpdk_telemetry_serve(struct fw_manager *manager);
