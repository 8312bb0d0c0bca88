/* SPDX-License-Identifier: Apache-2.0 */
/* Handles signals and shows a line of progress during a run. It runs on the main thread. */
#include "console.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/kernel_time.h"

#define LINE_INTERVAL (250 * FW_MS)
#define INTERRUPT_INTERVAL_US 50000
#define ERASE_LINE "\r\033[K"

static volatile sig_atomic_t stop_requested, is_opening_files;
static fw_time stop_requested_at;
static atomic_bool reload_requested;

/* It repeats, since the call that would wait for ever may not have begun yet. */
static void
interrupt_every(suseconds_t microseconds)
{
	const struct timeval interval = {.tv_usec = microseconds};

	setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

/* It has no SA_RESTART, so the system call that it interrupts fails. */
static void
on_alarm(FW_UNUSED int number)
{
}

static void
on_signal(int number)
{
	/* A wrapper such as timeout(1) may send one signal twice, which is not impatience. */
	if (!stop_requested) {
		stop_requested_at = fw_kernel_time(CLOCK_MONOTONIC);
		stop_requested = true;
		if (is_opening_files)
			interrupt_every(INTERRUPT_INTERVAL_US);
	} else if (fw_kernel_time(CLOCK_MONOTONIC) - stop_requested_at > LINE_INTERVAL) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void
on_hangup(FW_UNUSED int number)
{
	reload_requested = true;
}

static void
show_progress(const char *label, const struct fw_runtime *runtime, fw_time now)
{
	const fw_time elapsed = fw_runtime_elapsed(runtime, now);

	if (stop_requested)
		fputs(ERASE_LINE "draining; Ctrl-C again ends at once", stderr);
	else if (elapsed == FW_NEVER)
		fprintf(stderr, ERASE_LINE "%swaiting for links and peers", label);
	else
		fprintf(stderr, ERASE_LINE "%s%.6f s, %" PRIu64 " requests and answers handled",
			label, (double)elapsed / FW_SECOND, fw_runtime_progress(runtime));
}

static bool
check_in(struct fw_supervisor *supervisor, struct fw_runtime *runtime, fw_time now)
{
	struct console *console = FW_CONTAINER(supervisor, struct console, supervisor);

	if (console->is_terminal && fw_kernel_time(CLOCK_MONOTONIC) >= console->next_line_at) {
		console->next_line_at = fw_kernel_time(CLOCK_MONOTONIC) + LINE_INTERVAL;
		console->line_shown = true;
		show_progress(console->label != NULL ? console->label : "", runtime, now);
	}
	if (console->manager != NULL && atomic_exchange(&reload_requested, false))
		fw_manager_ask_reload(console->manager);
	return stop_requested;
}

void
console_open(struct console *console)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, hangup;

	*console = (struct console){
		.supervisor.check_in = check_in,
		.is_terminal = isatty(STDERR_FILENO),
		.next_line_at = fw_kernel_time(CLOCK_MONOTONIC) + 2 * LINE_INTERVAL,
	};
	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* nohup(1) has its way. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

void
console_reload_on_hangup(void)
{
	sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup, .sa_flags = SA_RESTART},
		  NULL);
}

void
console_begin_opening_files(void)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	is_opening_files = true;
	if (stop_requested)
		interrupt_every(INTERRUPT_INTERVAL_US);
}

void
console_end_opening_files(void)
{
	is_opening_files = false;
	interrupt_every(0);
}

bool
console_is_stopping(void)
{
	return stop_requested;
}

void
console_close(const struct console *console)
{
	if (console->line_shown)
		fputs(ERASE_LINE, stderr);
}
