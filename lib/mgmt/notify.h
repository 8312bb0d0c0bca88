/* SPDX-License-Identifier: Apache-2.0 */
/* Tells a service manager how the process is, as sd_notify(3) describes. For any thread. */
#pragma once

#include "base/common.h"

/* Whether one listens: NOTIFY_SOCKET is set. */
bool fw_notify_is_wanted(void);

/* Sends lines such as READY=1, if one listens. A message that finds no room is lost. */
void fw_notify(const char *format, ...) FW_PRINTF(1, 2);

/* How often it wants WATCHDOG=1, or FW_NEVER. */
fw_time fw_notify_watchdog_interval(void);
