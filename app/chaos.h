/* SPDX-License-Identifier: Apache-2.0 */
/* The options and the entry point of `flitway sim --chaos`. For the main thread. */
#pragma once

#include "command.h"

extern const struct command_option chaos_options[];

/* `flitway sim --chaos N` */
enum exit_status run_chaos(const struct arguments *arguments);
