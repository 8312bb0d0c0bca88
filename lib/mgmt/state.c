/* SPDX-License-Identifier: Apache-2.0 */
/* Locking, logging and waiting, for the management threads. */
#include "mgmt/state.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/kernel_time.h"
#include "report/text.h"
#include "runtime/admin.h"

#define SHORTEST_SLEEP (20 * FW_US)
#define LONGEST_SLEEP FW_MS

int
fw_manager_enter(struct fw_manager *manager, bool only_reads, struct fw_error *error)
{
	struct fw_runtime *runtime = manager->runtime;
	const struct timespec until =
		fw_timespec(fw_kernel_time(CLOCK_REALTIME) +
			    (manager->control_is_stuck ? LONGEST_SLEEP : FW_ANSWER_TIME));
	const bool is_stuck = pthread_mutex_timedlock(&runtime->lock, &until) != 0;
	fw_time now;

	manager->control_is_stuck = is_stuck;
	if (is_stuck)
		return fw_fail(error, "the control thread does not answer");
	if (!only_reads && (manager->closing || fw_runtime_is_over(runtime))) {
		pthread_mutex_unlock(&runtime->lock);
		return fw_fail(error, "the run has ended");
	}
	now = fw_dataplane_now(manager->dataplane);
	runtime->now = FW_MAX(runtime->now, now);
	return 0;
}

void
fw_manager_leave(struct fw_manager *manager)
{
	pthread_mutex_unlock(&manager->runtime->lock);
	fw_runtime_wake(manager->runtime);
}

void
fw_manager_log(struct fw_manager *manager, enum fw_event_kind kind, uint32_t link,
	       const char *cause)
{
	struct fw_error text;

	if (fw_manager_enter(manager, false, &text) < 0)
		return;
	fw_fail(&text, "%s", cause);
	fw_admin_log(manager->runtime, kind, FW_NONE, link, fw_text_sanitize(text.text));
	fw_manager_leave(manager);
}

void
fw_manager_warn(const char *format, ...)
{
	struct fw_error line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line.text, sizeof(line.text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "flitway: %s\n", fw_text_sanitize(line.text));
}

bool
fw_manager_sleep(const struct fw_manager *manager, int socket, fw_time span)
{
	/* Not POLLRDHUP: a client may well close its sending half, and go on reading. */
	struct pollfd ends[] = {{.fd = manager->closed, .events = POLLIN}, {.fd = socket}};
	const struct timespec timeout = fw_timespec(span);

	return ppoll(ends, FW_COUNT(ends), &timeout, NULL) <= 0;
}

struct fw_backoff
fw_backoff_start(const struct fw_manager *manager, fw_time span)
{
	return (struct fw_backoff){manager, fw_kernel_time(CLOCK_MONOTONIC) + span, SHORTEST_SLEEP};
}

bool
fw_backoff_sleep(struct fw_backoff *backoff)
{
	if ((backoff->manager != NULL && backoff->manager->closing) ||
	    fw_kernel_time(CLOCK_MONOTONIC) >= backoff->until)
		return false;
	nanosleep(&(struct timespec){.tv_nsec = (long)backoff->interval}, NULL);
	backoff->interval = FW_MIN(2 * backoff->interval, LONGEST_SLEEP);
	return true;
}
