/* SPDX-License-Identifier: Apache-2.0 */
/* Finds control sockets, and sends and receives JSON lines on them, on the caller's thread. */
#include "mgmt/control_socket.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <zlib.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "base/system.h"
#include "base/units.h"
#include "files/paths.h"

#define READ_BYTES 16384

static int
parse_name(const char *name, struct fw_address *address, struct fw_error *error)
{
	const size_t room = sizeof(address->name.sun_path) - 1;

	*address = fw_socket_address("%s", name);
	if (name[0] == '@')
		address->name.sun_path[0] = '\0';
	if (name[0] == '\0')
		return fw_fail(error, "the socket's name is empty");
	return strlen(name) > room
		       ? fw_fail(error, "%s: a socket's name has at most %zu bytes", name, room)
		       : 0;
}

char *
fw_control_default_name(void)
{
	const char *instance = getenv("FLITWAY_INSTANCE");

	if (instance == NULL || instance[0] == '\0')
		return fw_format("@flitway-ctl-%u/%d", geteuid(), getpid());
	return fw_format("@flitway-ctl-%u-%08lx/%d", geteuid(),
			 crc32(0, (const Bytef *)instance, strlen(instance)), getpid());
}

json_t *
fw_control_find(void)
{
	FILE *table = fopen("/proc/net/unix", "re");
	char *own = fw_control_default_name(), line[512];
	const size_t prefix = strchr(own, '/') + 1 - own;
	json_t *names = json_array();

	while (table != NULL && fgets(line, sizeof(line), table) != NULL) {
		char flags[16], name[128];

		/* A connection shows its listener's name too, but not this flag. */
		if (sscanf(line, "%*s %*s %*s %15s %*s %*s %*s %127s", flags, name) == 2 &&
		    strcmp(flags, "00010000") == 0 && strncmp(name, own, prefix) == 0)
			json_array_append_new(names, json_string(name));
	}
	if (table != NULL)
		fclose(table);
	free(own);
	return names;
}

static int
fail_to_listen(const char *name, struct fw_error *error)
{
	if (errno == EADDRINUSE)
		return fw_fail(error, "%s: another process listens there", name);
	if (errno == ENOTSOCK)
		return fw_fail(error, "%s exists, and is not a socket", name);
	return fw_fail(error, "%s: cannot make the socket: %s", name, strerror(errno));
}

int
fw_control_listen(const char *name, struct fw_error *error)
{
	struct fw_address address;
	int listener;

	if (parse_name(name, &address, error) < 0 ||
	    (name[0] != '@' && fw_make_folders_for(name, error) < 0))
		return -1;
	if (name[0] != '@' && fw_socket_path_clear(name) < 0)
		return fail_to_listen(name, error);
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* Linux gives the file the socket's mode, so it is never open to others. */
	if (listener < 0 || fchmod(listener, S_IRUSR | S_IWUSR) < 0 ||
	    bind(listener, (const struct sockaddr *)&address.name, address.length) < 0 ||
	    listen(listener, SOMAXCONN) < 0) {
		fail_to_listen(name, error);
		fw_close(&listener);
	}
	return listener;
}

bool
fw_control_peer_is_trusted(int socket)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
	       (peer.uid == geteuid() || peer.uid == 0);
}

int
fw_control_connect(const char *name, fw_time timeout, struct fw_error *error)
{
	const struct timeval span = {timeout / FW_SECOND, timeout % FW_SECOND / FW_US};
	struct fw_address address;
	int connection;

	if (parse_name(name, &address, error) < 0)
		return -1;
	connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connection < 0 ||
	    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &span, sizeof(span)) < 0 ||
	    connect(connection, (const struct sockaddr *)&address.name, address.length) < 0) {
		fw_fail(error, "%s: %s", name,
			errno == ENOENT || errno == ECONNREFUSED ? "no flitway runs there"
								 : strerror(errno));
		fw_close(&connection);
	} else if (name[0] == '@' && !fw_control_peer_is_trusted(connection)) {
		fw_fail(error, "%s belongs to another user", name);
		fw_close(&connection);
	}
	return connection;
}

void
fw_channel_close(struct fw_channel *channel)
{
	fw_close(&channel->socket);
	fw_close(&channel->descriptor);
	free(channel->bytes);
	channel->bytes = NULL;
	channel->length = channel->capacity = 0;
}

static fw_time
deadline_after(fw_time timeout)
{
	return timeout == FW_NEVER ? FW_NEVER : fw_kernel_time(CLOCK_MONOTONIC) + timeout;
}

/* After a call that failed: whether it is worth another try before the deadline. */
static bool
await(int socket, short events, fw_time deadline)
{
	const fw_time now = fw_kernel_time(CLOCK_MONOTONIC);

	if (errno != EAGAIN && errno != EINTR)
		return false;
	if (now >= deadline) {
		errno = ETIMEDOUT;
		return false;
	}
	poll(&(struct pollfd){.fd = socket, .events = events}, 1,
	     (int)FW_MIN((deadline - now) / FW_MS + 1, INT_MAX));
	return true;
}

int
fw_channel_send(struct fw_channel *channel, json_t *message, int descriptor, fw_time timeout,
		struct fw_error *error)
{
	const fw_time deadline = deadline_after(timeout);
	char *text = json_dumps(message, JSON_COMPACT);
	size_t length, done = 0;

	json_decref(message);
	if (text == NULL)
		return fw_fail(error, "the message cannot be written as JSON");
	length = strlen(text);
	text[length++] = '\n';
	while (done < length) {
		const ssize_t count = fw_socket_send(channel->socket, text + done, length - done,
						     &descriptor, done == 0 && descriptor >= 0);

		if (count >= 0)
			done += count;
		else if (!await(channel->socket, POLLOUT, deadline))
			break;
	}
	if (done < length)
		fw_fail(error, "cannot send: %s", strerror(errno));
	free(text);
	return done < length ? -1 : 0;
}

static ssize_t
receive_some(struct fw_channel *channel)
{
	int descriptor;
	ssize_t count;

	if (channel->length + READ_BYTES > channel->capacity) {
		channel->capacity = 2 * channel->length + READ_BYTES;
		channel->bytes = fw_realloc(channel->bytes, channel->capacity, 1);
	}
	count = fw_socket_receive(channel->socket, channel->bytes + channel->length, READ_BYTES,
				  &descriptor, 1);
	channel->length += FW_MAX(count, 0);
	if (descriptor >= 0) {
		fw_close(&channel->descriptor);
		channel->descriptor = descriptor;
	}
	return count;
}

/* The bytes of the first line, with its end. Zero after a failure. */
static size_t
await_line(struct fw_channel *channel, fw_time timeout, struct fw_error *error)
{
	const fw_time deadline = deadline_after(timeout);

	for (size_t searched = 0;;) {
		ssize_t count;

		while (searched < channel->length) {
			if (channel->bytes[searched++] == '\n')
				return searched;
		}
		if (searched > channel->longest) {
			fw_fail(error, "a line is longer than the limit of %s",
				fw_size_text(channel->longest).text);
			errno = EMSGSIZE;
			return 0;
		}
		count = receive_some(channel);
		if (count == 0 && searched > 0)
			return searched;
		if (count == 0) {
			fw_fail(error, "the connection was closed");
			errno = EPIPE;
			return 0;
		}
		if (count < 0 && !await(channel->socket, POLLIN, deadline)) {
			if (errno == ETIMEDOUT)
				fw_fail(error, "no whole line came in %s",
					fw_time_text(timeout).text);
			else
				fw_fail(error, "cannot receive: %s", strerror(errno));
			return 0;
		}
	}
}

json_t *
fw_channel_receive(struct fw_channel *channel, fw_time timeout, struct fw_error *error)
{
	const size_t length = await_line(channel, timeout, error);
	json_error_t cause;
	json_t *message;

	if (length == 0)
		return NULL;
	message = json_loadb(channel->bytes, length, JSON_REJECT_DUPLICATES, &cause);
	channel->length -= length;
	memmove(channel->bytes, channel->bytes + length, channel->length);
	if (json_is_object(message))
		return message;
	fw_fail(error, "a line is not a JSON object%s%s", message == NULL ? ": " : "",
		message == NULL ? cause.text : "");
	json_decref(message);
	errno = EBADMSG;
	return NULL;
}
