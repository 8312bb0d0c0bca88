/* SPDX-License-Identifier: Apache-2.0 */
/* Hides DPDK's log until it can explain a failure. Any thread may call these functions. */
#pragma once

#include "base/error.h"

/* Call it before DPDK starts. With `shown`, every line also goes to stderr. */
void fw_eal_log_capture(bool shown);

/* Forgets the lines so far, before something that may fail. */
void fw_eal_log_clear(void);

/* Keeps one line, as if DPDK had logged it as an error. */
void fw_eal_log_keep(const char *line);

/* Whether a kept line has `text` in it. */
bool fw_eal_log_mentions(const char *text);

/* Appends the first errors since the log was cleared, if there were any, and returns -1. */
int fw_eal_log_explain(struct fw_error *error);
