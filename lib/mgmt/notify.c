/* SPDX-License-Identifier: Apache-2.0 */
/* Sends systemd's readiness and watchdog messages, on a management thread. */
#include "mgmt/notify.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "mgmt/control_socket.h"

bool
fw_notify_is_wanted(void)
{
	const char *path = getenv("NOTIFY_SOCKET");

	return path != NULL && (path[0] == '/' || path[0] == '@');
}

void
fw_notify(const char *format, ...)
{
	struct fw_address address;
	struct fw_error ignored;
	va_list arguments;
	char text[256];
	int descriptor;

	if (!fw_notify_is_wanted() ||
	    fw_unix_address(getenv("NOTIFY_SOCKET"), &address, &ignored) < 0)
		return;
	descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (descriptor < 0)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* A busy systemd is worth a short wait: without READY=1 it would end the service. */
	setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
		   sizeof(struct timeval));
	sendto(descriptor, text, strlen(text), MSG_NOSIGNAL, (const struct sockaddr *)&address.name,
	       address.length);
	close(descriptor);
}

static uint64_t
number_in(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);
	struct fw_error ignored;

	if (text != NULL)
		fw_parse_count(text, &otherwise, &ignored);
	return otherwise;
}

fw_time
fw_notify_watchdog_interval(void)
{
	const uint64_t microseconds = number_in("WATCHDOG_USEC", 0), own = getpid();

	if (microseconds == 0 || microseconds > FW_MAX_TIME / FW_US ||
	    number_in("WATCHDOG_PID", own) != own)
		return FW_NEVER;
	return microseconds * FW_US / 4;
}
