/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The command `ctl` finds a running process, sends it one request and shows the answers. It runs on
 * the main thread.
 */
#include "ctl.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "base/units.h"
#include "files/output_file.h"
#include "mgmt/control_socket.h"
#include "pod/pod.h"
#include "report/text.h"

#define DEFAULT_TIMEOUT (10 * FW_SECOND)
#define DISCOVERY_TIME (2500 * FW_MS) /* a stopped process must not hide the others for long */
#define PROBE_TIME (5 * FW_SECOND)
#define TOP_INTERVAL FW_SECOND
/* For an answer, beyond the time that the request itself allows. */
#define ANSWER_TIME (30 * FW_SECOND)
#define LONGEST_ANSWER ((size_t)256 << 20)
#define PCAP_HEADER_SIZE 24
#define CLEAR_SCREEN "\033[H\033[2J"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct verb {
	const char *name;
	const char *usage;
	const char *const *keys; /* of the request, one for each operand */
	size_t fewest;
	const char *const *options; /* besides those of all verbs */
	answer_printer *print;
} verbs[] = {
	{"status", "", WORDS(NULL), 0, WORDS(NULL), print_status},
	{"links", "[NAMES]", WORDS("names"), 0, WORDS(NULL), print_links},
	{"nodes", "[NAMES]", WORDS("names"), 0, WORDS(NULL), print_nodes},
	{"routes", "[NODES]", WORDS("names"), 0, WORDS(NULL), print_routes},
	{"groups", "[SWITCHES]", WORDS("names"), 0, WORDS(NULL), print_groups},
	{"cores", "", WORDS(NULL), 0, WORDS("interval"), print_cores},
	{"top", "", WORDS(NULL), 0, WORDS("interval", "count"), print_top},
	{"events", "", WORDS(NULL), 0, WORDS("follow"), print_events},
	{"link", "drain|restore|down|up NAMES", WORDS("action", "names"), 2, WORDS("timeout"),
	 print_deed},
	{"node", "drain|restore NAMES", WORDS("action", "names"), 2, WORDS("timeout"), print_deed},
	{"capture", "LINK FILE, or LINK --stop", WORDS("names", "file"), 1,
	 WORDS("count", "size", "duration", "wait", "stop"), print_capture},
	{"rekey", "VPOD", WORDS("vpod"), 1, WORDS(NULL), print_rekey},
	{"reload", "", WORDS(NULL), 0, WORDS(NULL), print_reload},
};

static const struct command_option options[] = {
	{"control", "PATH", "use the socket that was given to 'flitway run --control'"},
	{"node", "NAME", "if several processes are running, ask the one that has this node"},
	{"json", NULL, "print JSON; with --follow and for top, one object a line"},
	{"follow", NULL, "events: keep printing events as they happen"},
	{"interval", "TIME", "cores, top: measure for this long (default 250ms, and 1s for top)"},
	{"count", "N", "top: print N times; capture: end after N frames"},
	{"timeout", "TIME", "link, node: wait at most this long for the change (default 10s)"},
	{"size", "SIZE", "capture: keep the file within this size (default 1GiB)"},
	{"duration", "TIME", "capture: end after this long"},
	{"wait", NULL, "capture: wait until the capture ends; Ctrl-C ends it"},
	{"stop", NULL, "capture: end the link's capture now"},
	{0},
};

struct session {
	const struct arguments *arguments;
	const struct verb *verb;
	json_t *request;
	char *socket;
	const char *file; /* of a capture, or NULL */
	fw_time timeout;  /* for each answer */
	uint64_t rounds;
	bool json, streams;
	struct fw_error error;
};

static bool
is_given(const struct session *session, const char *option)
{
	return option_value(session->arguments, option) != NULL;
}

static bool
is_verb(const struct session *session, const char *name)
{
	return strcmp(session->verb->name, name) == 0;
}

static size_t
place_in(const char *const *words, const char *word)
{
	size_t place = 0;

	while (words[place] != NULL && (word == NULL || strcmp(words[place], word) != 0))
		place++;
	return place;
}

static int
read_verb(struct session *session)
{
	const struct arguments *arguments = session->arguments;
	const char *const *common = WORDS("control", "node", "json");
	struct fw_nearest nearest = {.wanted = arguments->operands[0]};
	const size_t given = arguments->operand_count - 1;
	const struct verb *verb = verbs;

	for (; verb < verbs + FW_COUNT(verbs) && strcmp(verb->name, nearest.wanted) != 0; verb++)
		fw_nearest_offer(&nearest, verb->name);
	if (verb == verbs + FW_COUNT(verbs))
		return fw_nearest_fail(&nearest, "verb", &session->error);
	session->verb = verb;
	if (given < verb->fewest || given > place_in(verb->keys, NULL) ||
	    (is_verb(session, "capture") && is_given(session, "stop") != (given == 1)))
		return fw_fail(&session->error, "%s takes %s", verb->name,
			       verb->usage[0] != '\0' ? verb->usage : "no more arguments");
	for (size_t index = 0; index < arguments->option_count; index++) {
		const char *option = arguments->options[index].name;

		if (common[place_in(common, option)] == NULL &&
		    verb->options[place_in(verb->options, option)] == NULL)
			return fw_fail(&session->error, "%s does not take --%s", verb->name,
				       option);
	}
	session->request = json_pack("{ss}", "verb", verb->name);
	for (size_t index = 0; index < given; index++)
		json_object_set_new(session->request, verb->keys[index],
				    fw_json_text(arguments->operands[index + 1]));
	return 0;
}

static int
read_number(struct session *session, const char *option, const char *key,
	    int (*parse)(const char *text, uint64_t *value, struct fw_error *error))
{
	const char *text = option_value(session->arguments, option);
	uint64_t value;

	if (text == NULL)
		return 0;
	if (parse(text, &value, &session->error) < 0)
		return fw_fail_within(&session->error, "--%s", option);
	if (value == 0 && strcmp(option, "timeout") != 0)
		return fw_fail(&session->error, "--%s cannot be zero", option);
	if (strcmp(option, "size") == 0 && value < PCAP_HEADER_SIZE)
		return fw_fail(&session->error, "--size: a capture's header alone takes %d bytes",
			       PCAP_HEADER_SIZE);
	if (parse == fw_parse_time) {
		value = FW_MIN(value, FW_MAX_TIME);
		session->timeout += value;
	}
	fw_json_set_count(session->request, key, FW_MIN(value, INT64_MAX));
	return 0;
}

/* The switch has another working directory, and compares the name with those of its own files. */
static int
read_capture(struct session *session)
{
	const char *file = session->file = session->arguments->operands[2];
	char *directory, *path;

	if (strcmp(file, "-") == 0) {
		json_object_set_new(session->request, "wait", json_true());
		return isatty(STDOUT_FILENO)
			       ? fw_fail(&session->error, "a capture is not for a terminal")
			       : 0;
	}
	directory = file[0] != '/' ? getcwd(NULL, 0) : NULL;
	path = directory != NULL ? fw_format("%s/%s", directory, file) : fw_format("%s", file);
	json_object_set_new(session->request, "file", fw_json_text(path));
	free(directory);
	free(path);
	return 0;
}

static int
read_request(struct session *session)
{
	if (read_verb(session) < 0)
		return -1;
	if (is_verb(session, "top"))
		fw_json_set_count(session->request, "interval", TOP_INTERVAL);
	if (read_number(session, "interval", "interval", fw_parse_time) ||
	    read_number(session, "timeout", "timeout", fw_parse_time) ||
	    read_number(session, "duration", "duration", fw_parse_time) ||
	    read_number(session, "size", "bytes", fw_parse_size) ||
	    read_number(session, "count", "frames", fw_parse_count))
		return -1;
	for (const char *const *flag = WORDS("follow", "wait", "stop"); *flag != NULL; flag++) {
		if (is_given(session, *flag))
			json_object_set_new(session->request, *flag, json_true());
	}
	if (is_verb(session, "capture") && !is_given(session, "stop") && read_capture(session) < 0)
		return -1;
	if (is_given(session, "follow") || json_object_get(session->request, "wait") != NULL)
		session->timeout = FW_NEVER;
	session->json = is_given(session, "json");
	session->streams = is_given(session, "follow") || is_verb(session, "top");
	if (!is_verb(session, "top"))
		return 0;
	session->rounds = isatty(STDOUT_FILENO) ? UINT64_MAX : 1;
	return option_count(session->arguments, "count", &session->rounds, &session->error);
}

/* Connects and sends. A refusal may come before the request is read, so the answer decides. */
static int
call(const char *socket, json_t *request, struct fw_channel *channel, struct fw_error *error)
{
	*channel = (struct fw_channel){
		.socket = fw_control_connect(socket, DEFAULT_TIMEOUT, error),
		.longest = LONGEST_ANSWER,
		.descriptor = -1,
	};
	if (channel->socket < 0) {
		json_decref(request);
		return -1;
	}
	fw_channel_send(channel, request, -1, DEFAULT_TIMEOUT, error);
	return 0;
}

static enum exit_status
give_up_on(struct session *session, const char *socket, fw_time waited)
{
	fw_fail(&session->error,
		"the process at %s does not answer after %s; it may be stopped, or still starting",
		socket, fw_time_text(waited).text);
	return EXIT_FAILED;
}

/* A process's answer to `status`, or NULL. errno is then ETIMEDOUT if it is there but silent. */
static json_t *
status_at(const char *socket, fw_time timeout)
{
	struct fw_channel channel;
	struct fw_error ignored;
	json_t *status = NULL;
	int cause;

	if (call(socket, json_pack("{ss}", "verb", "status"), &channel, &ignored) == 0)
		status = fw_channel_receive(&channel, timeout, &ignored);
	/* EAGAIN: so many clients wait for it that no more can connect. */
	cause = errno == EAGAIN ? ETIMEDOUT : errno;
	fw_channel_close(&channel);
	errno = cause;
	return status;
}

/*
 * A request may rightly take long, but `status` does not. Asking that first also keeps a stopped
 * process from carrying out the request when it wakes, long after its sender has given up.
 */
static enum exit_status
choose(struct session *session, const char *socket)
{
	json_t *status = status_at(socket, PROBE_TIME);

	if (status == NULL && errno == ETIMEDOUT)
		return give_up_on(session, socket, PROBE_TIME);
	json_decref(status);
	session->socket = fw_format("%s", socket);
	return EXIT_OK;
}

static enum exit_status
choose_among(struct session *session, const json_t *sockets, const char *wanted)
{
	struct fw_error all = {""};
	size_t matches = 0, silent = 0;

	for (size_t index = 0; index < json_array_size(sockets); index++) {
		const char *socket = json_string_value(json_array_get(sockets, index));
		json_t *status = status_at(socket, DISCOVERY_TIME);
		const json_t *nodes = json_object_get(status, "nodes");

		fw_error_append(&all, "\n  --control %s %s", socket,
				nodes == NULL ? " (does not answer)" : "");
		silent += nodes == NULL;
		for (size_t node = 0; node < json_array_size(nodes); node++) {
			const char *name = json_string_value(json_array_get(nodes, node));

			if (node <= 4)
				fw_error_append(&all, " %s", node < 4 ? name : "...");
			if (wanted != NULL && strcmp(name, wanted) == 0 && matches++ == 0)
				session->socket = fw_format("%s", socket);
		}
		json_decref(status);
	}
	if (matches == 1)
		return EXIT_OK;
	if (matches == 0 && wanted != NULL && silent > 0) {
		fw_fail(&session->error,
			"a process does not answer, and no other has a node called %s:%s", wanted,
			all.text);
		return EXIT_FAILED;
	}
	if (matches == 0 && is_given(session, "node"))
		fw_fail(&session->error, "no running process has a node called %s:%s", wanted,
			all.text);
	else
		fw_fail(&session->error,
			"several processes are running; choose one with --node NAME or --control:%s",
			all.text);
	return EXIT_BAD_INPUT;
}

static enum exit_status
find_socket(struct session *session)
{
	const char *given = option_value(session->arguments, "control");
	const char *node = option_value(session->arguments, "node");
	const char *instance = getenv("FLITWAY_INSTANCE");
	enum exit_status status = EXIT_BAD_INPUT;
	json_t *sockets;

	if (given != NULL && node != NULL) {
		fw_fail(&session->error, "give --control or --node, not both");
		return status;
	}
	if (given != NULL)
		return choose(session, given);
	sockets = fw_control_find();
	if (json_array_size(sockets) == 0 && (instance == NULL || instance[0] == '\0') &&
	    access(FW_SERVICE_SOCKET, F_OK) == 0)
		json_array_append_new(sockets, json_string(FW_SERVICE_SOCKET));
	if (json_array_size(sockets) == 0)
		fw_fail(&session->error,
			"no flitway runs with this user, network namespace and "
			"$FLITWAY_INSTANCE; if it was given --control, give the same here");
	else if (json_array_size(sockets) == 1 && node == NULL)
		status = choose(session, json_string_value(json_array_get(sockets, 0)));
	else
		status = choose_among(session, sockets,
				      node == NULL && is_verb(session, "node")
					      ? session->arguments->operands[2]
					      : node);
	json_decref(sockets);
	return status;
}

static void
print_json_line(const json_t *json, FILE *out)
{
	json_dumpf(json, out, JSON_COMPACT | JSON_REAL_PRECISION(16));
	fputc('\n', out);
}

static void
show_json(const struct session *session, const json_t *answer, FILE *out)
{
	const json_t *events = json_object_get(answer, "events");

	if (!session->streams) {
		json_dumpf(answer, out, JSON_INDENT(2) | JSON_REAL_PRECISION(16));
		fputc('\n', out);
	} else if (is_verb(session, "top")) {
		print_json_line(answer, out);
	}
	for (size_t index = 0; session->streams && index < json_array_size(events); index++)
		print_json_line(json_array_get(events, index), out);
}

static void
show(const struct session *session, const json_t *answer)
{
	FILE *out = session->file != NULL && strcmp(session->file, "-") == 0 ? stderr : stdout;
	char *text = NULL;
	size_t length;
	FILE *draft;

	if (session->json) {
		show_json(session, answer, out);
	} else if ((draft = open_memstream(&text, &length)) != NULL) {
		session->verb->print(answer, draft);
		fclose(draft);
		if (session->rounds > 1)
			fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", out);
		fputs(fw_text_sanitize(text), out);
		free(text);
	}
	fflush(out);
}

static int
send_file(struct session *session, struct fw_channel *channel)
{
	const int output =
		session->file != NULL ? fw_open_output(session->file, &session->error) : -1;
	struct fw_error ignored;

	if (output < 0)
		return -1;
	fw_channel_send(channel, json_object(), output, DEFAULT_TIMEOUT, &ignored);
	close(output);
	return 0;
}

/* Figures that a stuck thread has left old come with an error, and are shown all the same. */
static enum exit_status
take_last(struct session *session, json_t *answer)
{
	const char *failure = json_string_value(json_object_get(answer, "error"));
	const bool was_valid = json_is_true(json_object_get(answer, "valid"));

	json_object_del(answer, "valid");
	if (failure == NULL || session->json || json_object_size(answer) > 2)
		show(session, answer);
	if (failure == NULL)
		return EXIT_OK;
	fw_fail(&session->error, "%s", failure);
	return was_valid ? EXIT_FAILED : EXIT_BAD_INPUT;
}

static enum exit_status
converse(struct session *session, struct fw_channel *channel)
{
	for (bool more = true; more;) {
		json_t *answer = fw_channel_receive(channel, session->timeout, &session->error);
		enum exit_status status = EXIT_OK;

		if (answer == NULL && errno == ETIMEDOUT)
			return give_up_on(session, session->socket, session->timeout);
		if (answer == NULL) {
			fw_fail_within(&session->error, "%s gave no answer", session->socket);
			return EXIT_FAILED;
		}
		more = json_is_true(json_object_get(answer, "more"));
		if (!more)
			status = take_last(session, answer);
		else if (json_object_get(answer, "send_descriptor") == NULL)
			show(session, answer);
		else if (send_file(session, channel) < 0)
			status = EXIT_BAD_INPUT;
		json_decref(answer);
		if (status != EXIT_OK || ferror(stdout))
			return status;
	}
	return EXIT_OK;
}

static enum exit_status
control(const struct arguments *arguments)
{
	struct session session = {.arguments = arguments, .timeout = ANSWER_TIME, .rounds = 1};
	enum exit_status status = EXIT_BAD_INPUT;

	if (read_request(&session) == 0)
		status = find_socket(&session);
	for (uint64_t round = 0; round < session.rounds && status == EXIT_OK && !ferror(stdout);
	     round++) {
		struct fw_channel channel;

		if (call(session.socket, json_incref(session.request), &channel, &session.error) <
		    0)
			status = EXIT_BAD_INPUT;
		else
			status = converse(&session, &channel);
		fw_channel_close(&channel);
	}
	if (status != EXIT_OK)
		fprintf(stderr, "flitway ctl: %s\n", fw_text_sanitize(session.error.text));
	json_decref(session.request);
	free(session.socket);
	return status;
}

const struct command ctl_command = {
	.name = "ctl",
	.operands = "VERB [ARGUMENT...]",
	.fewest_operands = 1,
	.most_operands = 3,
	.summary = "Inspect or change a running pod",
	.details =
		"Verbs:\n"
		"  status                  the process, its links and its captures\n"
		"  links [NAMES]           each link's state and counters\n"
		"  nodes [NAMES]           each node's counters\n"
		"  routes [NODES]          the next hops, and the share of traffic that each gets\n"
		"  groups [SWITCHES]       the collectives that each switch is working on\n"
		"  cores                   how busy each worker is, and its CPU cycles per flit\n"
		"  top                     the workers and the busiest links, updated every second\n"
		"  events                  the latest events\n"
		"  link ACTION NAMES       drain, restore, down or up; returns when done\n"
		"  node ACTION NAMES       drain or restore all its links; returns when done\n"
		"  capture LINK FILE       write a link's frames to a pcap; - is standard output\n"
		"  rekey VPOD              read the vpod's key file again, and start to use that key\n"
		"  reload                  read the pod file again, and apply all its changes or none\n"
		"\n"
		"Without --control, it finds the 'flitway run' of this user and FLITWAY_INSTANCE.\n"
		"The exit status is 1 if the process does not answer or cannot carry out the request,\n"
		"and 2 if the request or a file is bad, or if no process is found.\n",
	.examples = "  flitway ctl status\n"
		    "  flitway ctl links --json\n"
		    "  flitway ctl node drain spine0\n"
		    "  flitway ctl capture gpu0:sw0 gpu0.pcap --count 1000 --wait\n"
		    "  flitway ctl --control /run/flitway/control reload\n",
	.options = {options},
	.run = control,
};
