/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Both sides of the control socket. A client sends one request and reads the answers, each a JSON
 * object on a line. A name is a path, or @ and an abstract name. For the caller's thread.
 */
#pragma once

#include <jansson.h>
#include <string.h>

#include "base/error.h"
#include "base/unix_socket.h"

/* Where `flitway ctl` looks last: the systemd unit's socket. */
#define FW_SERVICE_SOCKET "/run/flitway/control"
#define FW_LONGEST_REQUEST 65536

/* This process's own. It is abstract, so nothing is left of it however the process ends. To be
 * freed. */
char *fw_control_default_name(void);

/* The names of those of this user and FLITWAY_INSTANCE that listen now, as a JSON array. */
json_t *fw_control_find(void);

/* These return a descriptor. A dead socket is replaced, and a new one has mode 0600. */
int fw_control_listen(const char *name, struct fw_error *error);
int fw_control_connect(const char *name, fw_time timeout, struct fw_error *error);

/* Whether the far end is this user's or root's. An abstract socket has no mode to see to that. */
bool fw_control_peer_is_trusted(int socket);

/* A connected socket, and what has been read of it. Start with only the first three set. */
struct fw_channel {
	int socket;
	size_t longest; /* line */
	int descriptor; /* -1, or the last that came with a line; the reader's to take */
	char *bytes;
	size_t length, capacity;
};

/* Closes both descriptors. */
void fw_channel_close(struct fw_channel *channel);

/* Takes `message` over, and passes `descriptor` with it unless that is -1. */
int fw_channel_send(struct fw_channel *channel, json_t *message, int descriptor, fw_time timeout,
		    struct fw_error *error);

/* `timeout` is for the whole line, and may be FW_NEVER. errno is EPIPE after a clean end. */
json_t *fw_channel_receive(struct fw_channel *channel, fw_time timeout, struct fw_error *error);
