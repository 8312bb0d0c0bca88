/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "command.h"

extern const struct command_option chaos_options[];

/* `flitway sim --chaos N` */
enum exit_status run_chaos(const struct arguments *arguments);
