/* SPDX-License-Identifier: Apache-2.0 */
/* Accepts clients of the control socket on one management thread, and serves each on another.
 * Clients, a request's length, and the time to send one or to read an answer are all limited. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "base/system.h"
#include "mgmt/commands/commands.h"
#include "mgmt/servers.h"
#include "report/text.h"

#define REQUEST_TIME (2 * FW_SECOND)
/* For the last answers, when the run is over. */
#define CLOSING_TIME (200 * FW_MS)
#define NO_DESCRIPTOR_RETRY (100 * FW_MS)

struct client {
	struct fw_manager *manager;
	int socket; /* the acceptor closes it, so that it is never shut down under a new owner */
	pthread_t thread;
	bool is_used;
	atomic_bool is_done;
};

struct fw_control_server {
	struct fw_manager *manager;
	bool has_started;
	char *name;
	int listener;
	ino_t inode; /* of its file */
	pthread_t acceptor;
	struct client clients[FW_MOST_CLIENTS];
};

static const struct {
	const char *name;
	fw_command *answer;
} commands[] = {
	{"status", fw_command_status}, {"links", fw_command_links},	{"nodes", fw_command_nodes},
	{"routes", fw_command_routes}, {"groups", fw_command_groups},	{"cores", fw_command_cores},
	{"top", fw_command_top},       {"events", fw_command_events},	{"link", fw_command_link},
	{"node", fw_command_node},     {"capture", fw_command_capture}, {"rekey", fw_command_rekey},
	{"reload", fw_command_reload},
};

static json_t *
dispatch(struct fw_request *request)
{
	struct fw_nearest nearest = {.wanted = fw_request_text(request, "verb")};

	for (size_t index = 0; index < FW_COUNT(commands); index++) {
		if (strcmp(commands[index].name, nearest.wanted) == 0)
			return commands[index].answer(request);
		fw_nearest_offer(&nearest, commands[index].name);
	}
	request->manager->counters.bad_requests++;
	fw_nearest_fail(&nearest, "verb", &request->error);
	return NULL;
}

static json_t *
failure_json(const char *text, bool was_valid)
{
	return json_pack("{sb so sb}", "ok", false, "error", fw_json_text(text), "valid",
			 was_valid);
}

static void *
serve(void *argument)
{
	struct client *client = argument;
	struct fw_channel channel = {
		.socket = client->socket, .longest = FW_LONGEST_REQUEST, .descriptor = -1};
	struct fw_request request = {.manager = client->manager, .channel = &channel};
	json_t *json = fw_channel_receive(&channel, REQUEST_TIME, &request.error), *answer = NULL;

	request.json = json;
	if (json != NULL)
		answer = dispatch(&request);
	else if (errno != EPIPE)
		client->manager->counters.bad_requests++;
	if (answer == NULL)
		answer = failure_json(request.error.text, request.was_valid);
	else if (json_object_get(answer, "ok") == NULL)
		json_object_set_new(answer, "ok", json_true());
	fw_request_send(&request, answer);
	json_decref(json);
	shutdown(client->socket, SHUT_RDWR);
	channel.socket = -1;
	fw_channel_close(&channel);
	client->is_done = true;
	return NULL;
}

static void
disconnect(struct client *client)
{
	pthread_join(client->thread, NULL);
	close(client->socket);
	client->is_used = false;
}

static struct client *
free_place(struct fw_control_server *server)
{
	struct client *place = NULL;

	for (struct client *client = server->clients; client < server->clients + FW_MOST_CLIENTS;
	     client++) {
		if (client->is_used && client->is_done)
			disconnect(client);
		if (!client->is_used)
			place = client;
	}
	return place;
}

static void
admit(struct fw_control_server *server, int socket)
{
	struct fw_channel channel = {.socket = socket, .descriptor = -1};
	struct client *client = free_place(server);
	struct fw_error error;

	if (!fw_control_peer_is_trusted(socket)) {
		fw_fail(&error, "this flitway belongs to another user");
	} else if (client == NULL) {
		fw_fail(&error, "this flitway already has its limit of %d clients",
			FW_MOST_CLIENTS);
	} else {
		client->manager = server->manager;
		client->socket = socket;
		client->is_done = false;
		client->is_used =
			fw_thread_start(&client->thread, "fw-client", serve, client, &error) == 0;
		if (client->is_used)
			return;
	}
	server->manager->counters.refused_clients++;
	fw_channel_send(&channel, failure_json(error.text, true), -1, 0, &error);
	fw_channel_close(&channel);
}

static void *
accept_clients(void *argument)
{
	struct fw_control_server *server = argument;
	struct pollfd wanted[] = {{.fd = server->listener, .events = POLLIN},
				  {.fd = server->manager->closed, .events = POLLIN}};

	while (!server->manager->closing) {
		const int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);

		if (socket >= 0)
			admit(server, socket);
		else if (errno == EAGAIN)
			poll(wanted, FW_COUNT(wanted), -1);
		else
			fw_manager_sleep(server->manager, -1, NO_DESCRIPTOR_RETRY);
	}
	return NULL;
}

static ino_t
inode_of(const char *name)
{
	struct stat status;

	return name[0] != '@' && lstat(name, &status) == 0 ? status.st_ino : 0;
}

struct fw_control_server *
fw_control_server_open(struct fw_manager *manager, const char *name, struct fw_error *error)
{
	struct fw_control_server *server = fw_calloc(1, sizeof(*server));

	server->name = name != NULL ? fw_format("%s", name) : fw_control_default_name();
	server->listener = fw_control_listen(server->name, error);
	if (server->listener < 0) {
		fw_control_server_close(server);
		return NULL;
	}
	server->inode = inode_of(server->name);
	server->manager = manager;
	manager->control_name = server->name;
	return server;
}

int
fw_control_server_start(struct fw_control_server *server, struct fw_error *error)
{
	server->has_started = fw_thread_start(&server->acceptor, "fw-control", accept_clients,
					      server, error) == 0;
	return server->has_started ? 0 : -1;
}

void
fw_control_server_close(struct fw_control_server *server)
{
	struct fw_backoff backoff;

	if (server == NULL)
		return;
	if (server->has_started)
		pthread_join(server->acceptor, NULL);
	/* Somebody may have removed the file, and another process made its own there. */
	if (server->inode != 0 && inode_of(server->name) == server->inode)
		unlink(server->name);
	fw_close(&server->listener);
	backoff = fw_backoff_start(NULL, CLOSING_TIME);
	for (struct client *client = server->clients; client < server->clients + FW_MOST_CLIENTS;
	     client++) {
		if (!client->is_used)
			continue;
		while (!client->is_done && fw_backoff_sleep(&backoff))
			continue;
		shutdown(client->socket, SHUT_RDWR);
		disconnect(client);
	}
	free(server->name);
	free(server);
}
