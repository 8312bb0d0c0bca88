/* SPDX-License-Identifier: Apache-2.0 */
/* Serves /metrics and /healthz, on a management thread that libmicrohttpd starts. */
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

#include <microhttpd.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "base/system.h"
#include "mgmt/metrics.h"
#include "mgmt/servers.h"

#define LOOPBACK "127.0.0.1"
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define IDLE_SECONDS 10
/* One more closes the oldest, so that slow clients cannot keep others out. */
#define MOST_CONNECTIONS 16
/* However fast clients ask, the workers are left alone for this long, and the CPU for as long as
 * the last answer took. */
#define SHORTEST_REST (5 * FW_MS)

struct fw_http {
	struct fw_manager *manager;
	int listener; /* the daemon's, once there is one */
	struct MHD_Daemon *daemon;
	char address[NI_MAXHOST + NI_MAXSERV + 4];

	/* Of the daemon's thread. */
	struct MHD_Connection *connections[MOST_CONNECTIONS]; /* oldest first */
	uint32_t connection_count;
	fw_time rests_until;
};

static void
forget(struct fw_http *http, const struct MHD_Connection *connection)
{
	uint32_t kept = 0;

	for (uint32_t index = 0; index < http->connection_count; index++) {
		if (http->connections[index] != connection)
			http->connections[kept++] = http->connections[index];
	}
	http->connection_count = kept;
}

static void
note_connection(void *context, struct MHD_Connection *connection, FW_UNUSED void **own,
		enum MHD_ConnectionNotificationCode what)
{
	struct fw_http *http = context;

	if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
		forget(http, connection);
		return;
	}
	if (http->connection_count == MOST_CONNECTIONS) {
		const union MHD_ConnectionInfo *oldest = MHD_get_connection_info(
			http->connections[0], MHD_CONNECTION_INFO_CONNECTION_FD);

		shutdown(oldest->connect_fd, SHUT_RDWR);
		forget(http, http->connections[0]);
		http->manager->counters.evicted_connections++;
	}
	http->connections[http->connection_count++] = connection;
}

static unsigned int
print_page(struct fw_http *http, bool metrics, FILE *out)
{
	const fw_time now = fw_kernel_time(CLOCK_MONOTONIC);
	const fw_time spent_before = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID);
	unsigned int status;
	const struct fw_view *view;

	if (now < http->rests_until)
		fw_manager_sleep(http->manager, -1, http->rests_until - now);
	view = fw_view_open(http->manager, NULL);
	if (metrics)
		fw_metrics_print(view, out);
	else
		fprintf(out, "%s\n", fw_view_is_healthy(view) ? "ok" : view->problem.text);
	status = metrics || fw_view_is_healthy(view) ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
	fw_view_close(http->manager);
	http->rests_until = fw_kernel_time(CLOCK_MONOTONIC) + SHORTEST_REST +
			    fw_kernel_time(CLOCK_THREAD_CPUTIME_ID) - spent_before;
	return status;
}

/* It answers as soon as the headers are in, so a body is never read and the connection closes. */
static enum MHD_Result
answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
       FW_UNUSED const char *version, FW_UNUSED const char *body,
       FW_UNUSED size_t *body_length, /* NOLINT(readability-non-const-parameter) */
       FW_UNUSED void **own)
{
	const bool reads = strcmp(method, MHD_HTTP_METHOD_GET) == 0 ||
			   strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
	const bool metrics = reads && strcmp(path, "/metrics") == 0;
	unsigned int status = reads ? MHD_HTTP_NOT_FOUND : MHD_HTTP_METHOD_NOT_ALLOWED;
	struct MHD_Response *response;
	enum MHD_Result result;
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	if (out == NULL)
		return MHD_NO;
	if (metrics || (reads && strcmp(path, "/healthz") == 0))
		status = print_page(context, metrics, out);
	else
		fputs("flitway serves GET /metrics and GET /healthz\n", out);
	if (fclose(out) != 0 || (response = MHD_create_response_from_buffer(
					 length, text, MHD_RESPMEM_MUST_FREE)) == NULL) {
		free(text);
		return MHD_NO;
	}
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				metrics ? FW_METRICS_TYPE : PLAIN_TEXT);
	if (!reads)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static int
resolve(const char *where, struct addrinfo **found, struct fw_error *error)
{
	const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	const char *colon = strrchr(where, ':'), *port = colon != NULL ? colon + 1 : where;
	const int length = colon != NULL ? (int)(colon - where) : 0;
	const bool in_brackets = length > 2 && where[0] == '[' && where[length - 1] == ']';
	char *host;
	int cause;

	if (port[0] == '\0' || port[strspn(port, "0123456789")] != '\0' ||
	    strtoul(port, NULL, 10) > UINT16_MAX)
		return fw_fail(error, "\"%s\" is not [ADDRESS:]PORT, with a port up to 65535",
			       where);
	host = fw_format("%.*s", length - 2 * in_brackets, where + in_brackets);
	cause = getaddrinfo(length > 0 ? host : LOOPBACK, port, &wanted, found);
	if (cause != 0)
		fw_fail(error, "%s: %s", host, gai_strerror(cause));
	free(host);
	return cause != 0 ? -1 : 0;
}

static int
listen_at(struct fw_http *http, const struct addrinfo *address)
{
	struct sockaddr_storage bound = {0};
	socklen_t length = sizeof(bound);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	const bool is_v6 = address->ai_family == AF_INET6;

	fw_close(&http->listener);
	http->listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (http->listener < 0 ||
	    setsockopt(http->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(http->listener, address->ai_addr, address->ai_addrlen) < 0 ||
	    listen(http->listener, SOMAXCONN) < 0 ||
	    getsockname(http->listener, (struct sockaddr *)&bound, &length) < 0)
		return errno;
	getnameinfo((struct sockaddr *)&bound, length, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(http->address, sizeof(http->address), "%s%s%s:%s", is_v6 ? "[" : "", host,
		 is_v6 ? "]" : "", port);
	return 0;
}

struct fw_http *
fw_http_open(struct fw_manager *manager, const char *where, struct fw_error *error)
{
	struct addrinfo *found = NULL;
	struct fw_http *http;
	int cause = EADDRNOTAVAIL;

	if (resolve(where, &found, error) < 0)
		return NULL;
	http = fw_calloc(1, sizeof(*http));
	http->manager = manager;
	http->listener = -1;
	/* A name may also have an address of a family that this machine lacks. */
	for (const struct addrinfo *address = found;
	     address != NULL && (cause == EADDRNOTAVAIL || cause == EAFNOSUPPORT);
	     address = address->ai_next)
		cause = listen_at(http, address);
	freeaddrinfo(found);
	if (cause == 0) {
		manager->metrics_address = http->address;
		return http;
	}
	fw_fail(error, "cannot listen at %s: %s", where, strerror(cause));
	fw_http_close(http);
	return NULL;
}

int
fw_http_start(struct fw_http *http, struct fw_error *error)
{
	const sigset_t signals = fw_signals_block();

	http->daemon = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, http,
		MHD_OPTION_LISTEN_SOCKET, http->listener, MHD_OPTION_CONNECTION_LIMIT,
		2U * MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned int)IDLE_SECONDS,
		MHD_OPTION_NOTIFY_CONNECTION, note_connection, http, MHD_OPTION_END);
	fw_signals_restore(&signals);
	if (http->daemon == NULL)
		return fw_fail(error, "cannot start the HTTP server at %s", http->address);
	http->listener = -1;
	return 0;
}

void
fw_http_close(struct fw_http *http)
{
	if (http == NULL)
		return;
	if (http->daemon != NULL)
		MHD_stop_daemon(http->daemon);
	fw_close(&http->listener);
	free(http);
}
