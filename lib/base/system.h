/* SPDX-License-Identifier: Apache-2.0 */
/* Small services of the operating system. None needs DPDK, and any thread may call them. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

/* Closes a descriptor unless it is -1, and makes it -1. */
void fw_close(int *descriptor);

/* Makes an eventfd readable. */
void fw_event_raise(int descriptor);

/* Fails unless a file may be this long. Making a longer one, even in memory, raises SIGXFSZ. */
int fw_check_file_size(size_t bytes, struct fw_error *error);

/* Threads made until fw_signals_restore() take no signals but their own faults. */
sigset_t fw_signals_block(void);
void fw_signals_restore(const sigset_t *before);

/* The thread takes no signals. */
int fw_thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument),
		    void *argument, struct fw_error *error);
