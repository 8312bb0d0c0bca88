/* SPDX-License-Identifier: Apache-2.0 */
/* What the two files of `flitway ctl` share. For the main thread. */
#pragma once

#include <stdio.h>

#include "command.h"

/* Each shows the answer to one verb, for people. */
typedef void answer_printer(const json_t *answer, FILE *out);

answer_printer print_status, print_links, print_nodes, print_routes, print_groups, print_cores,
	print_top, print_events, print_deed, print_capture, print_rekey, print_reload;
