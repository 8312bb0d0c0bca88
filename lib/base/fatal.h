/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Handles failures that code cannot go on from, such as an exhausted heap, on any thread. They end
 * the program unless the thread is within fw_try(), as it always is in libflitway.
 *
 * Unwinding runs no code on its way. So whatever may allocate holds no process-wide lock meanwhile,
 * and keeps no open file in a local variable. Memory is taken care of: see owner.h.
 */
#pragma once

#include "base/error.h"

_Noreturn void fw_fatal(const char *format, ...) FW_PRINTF(1, 2);

/* Returns 0 if `body` returns. If it meets fw_fatal(), what it was changing may be half done. */
int fw_try(void (*body)(void *argument), void *argument, struct fw_error *error);
