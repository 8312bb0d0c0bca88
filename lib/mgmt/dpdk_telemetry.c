/* SPDX-License-Identifier: Apache-2.0 */
/* Answers DPDK's telemetry commands with those of `ctl`, on DPDK's telemetry threads. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include <rte_telemetry.h>
#include <rte_version.h>

#include "base/alloc.h"
#include "base/units.h"
#include "mgmt/commands/commands.h"
#include "mgmt/servers.h"
#include "report/text.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

/* DPDK's answers hold 16 KiB, and a link's name may have 134 bytes. */
#define NAMES_AT_ONCE 100

/* DPDK's callbacks have no context, and cannot be taken back. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fw_manager *served;

/* NULL if it fails. Takes `arguments` over. */
static json_t *
ask(fw_command *command, json_t *arguments)
{
	json_t *answer = NULL;

	pthread_mutex_lock(&lock);
	if (served != NULL)
		answer = command(&(struct fw_request){.manager = served, .json = arguments});
	pthread_mutex_unlock(&lock);
	json_decref(arguments);
	return answer;
}

/* DPDK has no fractions, so they are text. Lists and objects are left out. */
static void
fill(struct rte_tel_data *data, json_t *object)
{
	const char *key;
	json_t *value;

	rte_tel_data_start_dict(data);
	json_object_foreach(object, key, value) {
		char text[32];

		if (json_is_integer(value) || json_is_boolean(value)) {
			rte_tel_data_add_dict_uint(data, key,
						   json_integer_value(value) + json_is_true(value));
		} else if (json_is_string(value)) {
			rte_tel_data_add_dict_string(data, key, json_string_value(value));
		} else if (json_is_real(value)) {
			snprintf(text, sizeof(text), "%g", json_real_value(value));
			rte_tel_data_add_dict_string(data, key, text);
		}
	}
}

static void
nest(struct rte_tel_data *data, const char *key, json_t *object)
{
	struct rte_tel_data *inner = rte_tel_data_alloc();

	if (inner == NULL)
		return;
	fill(inner, object);
	if (rte_tel_data_add_dict_container(data, key, inner, false) < 0)
		rte_tel_data_free(inner);
}

/* Takes `answer` over. */
static int
outcome_of(json_t *answer)
{
	json_decref(answer);
	return answer != NULL ? 0 : -EINVAL;
}

static int
show_status(FW_UNUSED const char *command, FW_UNUSED const char *parameter,
	    struct rte_tel_data *data)
{
	json_t *answer = ask(fw_command_status, NULL);

	fill(data, answer);
	nest(data, "links", json_object_get(answer, "links"));
	return outcome_of(answer);
}

/* The links or the nodes, as the command says. NULL if it fails. */
static json_t *
ask_for_items(const char *command, json_t *arguments)
{
	const bool of_links = strstr(command, "/link") != NULL;
	json_t *answer = ask(of_links ? fw_command_links : fw_command_nodes, arguments);
	json_t *items = json_incref(json_object_get(answer, of_links ? "links" : "nodes"));

	json_decref(answer);
	return items;
}

static int
list_names(const char *command, const char *parameter, struct rte_tel_data *data)
{
	struct fw_error ignored;
	uint64_t first = 0;
	json_t *items;

	if (parameter != NULL && fw_parse_count(parameter, &first, &ignored) < 0)
		return -EINVAL;
	items = ask_for_items(command, NULL);
	rte_tel_data_start_array(data, RTE_TEL_STRING_VAL);
	for (size_t index = first; index < json_array_size(items) && index - first < NAMES_AT_ONCE;
	     index++)
		rte_tel_data_add_array_string(data, json_string_value(json_object_get(
							    json_array_get(items, index), "name")));
	return outcome_of(items);
}

static int
show_one(const char *command, const char *parameter, struct rte_tel_data *data)
{
	json_t *items, *item, *end;
	const char *node;
	char key[] = "end0";

	if (parameter == NULL)
		return -EINVAL;
	items = ask_for_items(command, json_pack("{so}", "names", fw_json_text(parameter)));
	item = json_array_get(items, 0);
	fill(data, item);
	/* A node's name may have a hyphen, which DPDK refuses in a key. */
	json_object_foreach(json_object_get(item, "ends"), node, end) {
		json_object_set_new(end, "node", json_string(node));
		nest(data, key, end);
		key[strlen(key) - 1]++;
	}
	return outcome_of(items);
}

static int
show_cores(FW_UNUSED const char *command, FW_UNUSED const char *parameter,
	   struct rte_tel_data *data)
{
	json_t *answer = ask(fw_command_cores, NULL), *cores = json_object_get(answer, "cores");

	rte_tel_data_start_dict(data);
	for (size_t worker = 0; worker < json_array_size(cores); worker++)
		nest(data, fw_count_text(worker).text, json_array_get(cores, worker));
	return outcome_of(answer);
}

static void
register_commands(void)
{
	static const struct {
		const char *name;
		telemetry_cb answer;
		const char *help;
	} commands[] = {
		{"/flitway/status", show_status, "The state of the process. No parameters"},
		{"/flitway/links", list_names, "100 link names. Parameters: [int first]"},
		{"/flitway/link", show_one, "The counters of a link. Parameters: name"},
		{"/flitway/nodes", list_names, "100 node names. Parameters: [int first]"},
		{"/flitway/node", show_one, "The counters of a node. Parameters: name"},
		{"/flitway/cores", show_cores, "The load of each worker. No parameters"},
	};

	for (size_t index = 0; index < FW_COUNT(commands); index++)
		rte_telemetry_register_cmd(commands[index].name, commands[index].answer,
					   commands[index].help);
}

/* DPDK numbers it if other processes have theirs there, and does not tell how. */
char *
fw_dpdk_telemetry_socket(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	char *path = NULL;

	if (descriptors == NULL)
		return NULL;
	for (const struct dirent *entry; path == NULL && (entry = readdir(descriptors)) != NULL;) {
		struct sockaddr_un name = {0};
		socklen_t length = sizeof(name) - 1;

		if (getsockname((int)strtol(entry->d_name, NULL, 10), (struct sockaddr *)&name,
				&length) == 0 &&
		    name.sun_family == AF_UNIX &&
		    strstr(name.sun_path, "/dpdk_telemetry.v2") != NULL)
			path = fw_format("%s", name.sun_path);
	}
	closedir(descriptors);
	return path;
}

void
fw_dpdk_telemetry_serve(struct fw_manager *manager)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_commands);
	pthread_mutex_lock(&lock);
	served = manager;
	pthread_mutex_unlock(&lock);
}
