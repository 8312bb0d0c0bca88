/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The person at the terminal during a run: Ctrl-C, and a line that shows progress. For the main
 * thread.
 */
#pragma once

#include "mgmt/manager.h"

struct console {
	struct fw_supervisor supervisor;
	const char *label;	    /* goes before the progress; or NULL */
	struct fw_manager *manager; /* or NULL */
	bool is_terminal, line_shown;
	fw_time next_line_at; /* in real time */
};

/* From here on, a first SIGINT, SIGTERM or SIGHUP stops the run in good order; Ctrl-C again kills.
 */
void console_open(struct console *console);

/* Makes SIGHUP ask the manager for a reload instead. */
void console_reload_on_hangup(void);

/* Takes the progress line away. */
void console_close(const struct console *console);
