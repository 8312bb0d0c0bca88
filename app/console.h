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

/*
 * Between these two calls, a signal to stop also makes every system call that waits fail with
 * EINTR, such as the opening of a FIFO. So does a signal that came before them.
 */
void console_begin_opening_files(void);
void console_end_opening_files(void);

/* Whether a signal to stop has come. */
bool console_is_stopping(void);

/* Takes the progress line away. */
void console_close(const struct console *console);
