/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Starts DPDK once in a process, on the main thread before the run. It prints nothing, makes no
 * file but a telemetry socket, and ends at exit. Its log is hidden until it can explain a failure,
 * which any thread may ask for.
 */
#pragma once

#include "base/error.h"
#include "dataplane/eal/arguments.h"

/* DPDK makes a directory even when it has nothing to put there, unless it cannot. */
#define FW_NO_RUNTIME_DIRECTORY "/dev/null"

#define FW_MEMORY_ADVICE "give DPDK more memory, as in `-- -m 1024`"

/*
 * Does nothing if it has started already. If the user's arguments name CPUs, `*chosen` becomes
 * those; otherwise it is emptied.
 */
int fw_eal_start(const struct fw_eal_request *request, cpu_set_t *chosen, struct fw_error *error);

/* Forgets the log so far, before something that may fail. */
void fw_eal_log_clear(void);

/* Whether a kept line has `text` in it. */
bool fw_eal_log_mentions(const char *text);

/* Appends the first errors since the log was cleared, if there were any, and returns -1. */
int fw_eal_log_explain(struct fw_error *error);
