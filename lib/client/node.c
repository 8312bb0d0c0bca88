/* SPDX-License-Identifier: Apache-2.0 */
/* Joins and leaves a pod, and has a node's names and settings, on the caller's thread. */
#include <errno.h>
#include <fenv.h>
#include <stdlib.h>

#include "base/units.h"
#include "client/client.h"
#include "config/config.h"
#include "runtime/admin.h"

#define DEFAULT_TIMEOUT (60 * FW_SECOND)
#define GRACE_FOR_LINKS (500 * FW_MS)

static bool
computes(const struct fw_pod_node *config)
{
	return config->kind == FW_NODE_ACCELERATOR && !config->host;
}

static int
load_pod(struct flitway_node *node, const char *path)
{
	const struct fw_config_options options = {.mode = FW_MODE_RUN};
	struct fw_error error;
	struct fw_pod *pod = fw_config_load(path, &options, &error);
	int ranks = 0;

	if (pod == NULL)
		return fw_report(FLITWAY_BAD_POD, "%s", error.text);
	node->pod = pod;
	for (uint32_t index = 0; index < pod->accelerator_count; index++) {
		if (computes(&pod->nodes[index]))
			node->node_of_rank[ranks++] = index;
	}
	node->size = ranks;
	for (uint32_t index = 0; index < pod->accelerator_count; index++) {
		if (!computes(&pod->nodes[index]))
			node->node_of_rank[ranks++] = index;
	}
	return FLITWAY_OK;
}

static int
choose_rank(struct flitway_node *node, const char *name, int rank)
{
	if (name == NULL && (rank < 0 || rank >= node->size))
		return fw_report(FLITWAY_INVALID, "%s has no rank %d: it has %d accelerators",
				 node->pod->path, rank, node->size);
	node->rank = name == NULL ? rank : flitway_find(node, name);
	if (node->rank < 0)
		return node->rank;
	if (fw_config_of_rank(node, node->rank)->kind == FW_NODE_EXTERNAL)
		return fw_report(FLITWAY_INVALID, "%s: %s is external", node->pod->path, name);
	return FLITWAY_OK;
}

static bool
is_linked(const void *subject)
{
	const struct fw_embedded *embedded = subject;

	return fw_runtime_links_are_up(embedded->runtime, true);
}

static bool
has_a_switch(const void *subject)
{
	const struct fw_embedded *embedded = subject;

	return embedded->context->end_count == 0 ||
	       fw_runtime_has_ready_link(embedded->runtime, embedded->context);
}

/* One switch may be dead for good, and the pod works without it. */
static bool
wait_for_links(struct fw_driver *driver, fw_time timeout)
{
	const fw_time began_at = fw_driver_now();
	fw_time left;

	if (!fw_driver_wait(driver, has_a_switch, &driver->embedded, timeout))
		return false;
	left = timeout - fw_earlier(fw_driver_now() - began_at, timeout);
	fw_driver_wait(driver, is_linked, &driver->embedded, FW_MIN(left, GRACE_FOR_LINKS));
	return true;
}

static int
report_links(const struct flitway_node *node, fw_time timeout)
{
	const struct fw_context *context = node->driver.embedded.context;
	struct fw_error error = {""};
	char cause[256];

	for (uint32_t index = 0; index < context->end_count; index++) {
		struct fw_end *end = &context->ends[index];

		if (fw_link_explain(end->link, cause, sizeof(cause)))
			fw_error_append(&error, "; is %s running? Link %s: %s",
					node->pod->nodes[end->config->nodes[!end->side]].name,
					end->config->name, cause);
	}
	return fw_report(FLITWAY_NO_SWITCH, "%s could not join %s in %s%s", context->config->name,
			 node->pod->path, fw_time_text(timeout).text,
			 error.text[0] != '\0'
				 ? error.text
				 : "; its switch waits for other links, or lacks --serve");
}

static int
join(struct flitway_node *node, fw_time timeout)
{
	struct fw_driver *driver = &node->driver;
	struct fw_error error;

	if (fw_embedded_open(&driver->embedded, node->pod, node->node_of_rank[node->rank], &error) <
	    0)
		return fw_report(errno == EADDRINUSE ? FLITWAY_TAKEN : FLITWAY_SYSTEM, "%s",
				 error.text);
	node->accelerator = driver->embedded.context->accelerator;
	node->member = fw_member_create(node->accelerator);
	fw_member_expect_late_starts(node->member);
	if (!wait_for_links(driver, timeout))
		return report_links(node, timeout);
	if (fw_driver_start_thread(driver, &error) < 0)
		return fw_report(FLITWAY_SYSTEM, "%s", error.text);
	return FLITWAY_OK;
}

static int
take_down(void *argument)
{
	struct flitway_node *node = argument;

	for (struct flitway_group *group = LIST_FIRST(&node->groups), *next; group != NULL;
	     group = next) {
		next = LIST_NEXT(group, owned);
		fw_group_release(group);
	}
	if (node->member != NULL)
		fw_member_destroy(node->member);
	fw_embedded_close(&node->driver.embedded);
	fw_config_free(node->pod);
	return FLITWAY_OK;
}

static void
release(struct flitway_node *node)
{
	fw_driver_close(&node->driver, take_down, node);
	for (struct flitway_request *request = TAILQ_FIRST(&node->owned), *next; request != NULL;
	     request = next) {
		next = TAILQ_NEXT(request, owned);
		fw_request_free(request);
	}
	free(node);
}

struct opening {
	struct flitway_node *node;
	const char *pod_file;
	const char *name; /* or NULL, for `rank` */
	int rank;
	fw_time timeout;
};

static int
set_up(void *argument)
{
	const struct opening *opening = argument;
	struct flitway_node *node = opening->node;
	struct fw_error error;
	int status;

	if (fw_driver_open(&node->driver, &error) < 0)
		return fw_report(FLITWAY_SYSTEM, "%s", error.text);
	if ((status = load_pod(node, opening->pod_file)) < 0 ||
	    (status = choose_rank(node, opening->name, opening->rank)) < 0)
		return status;
	return join(node, opening->timeout);
}

/* By `name`; or if that is NULL, by `rank`. */
static int
open_node(const char *pod_file, const char *name, int rank, int64_t microseconds,
	  struct flitway_node **result)
{
	struct flitway_node *node;
	fenv_t programs_mode;
	fw_time timeout;
	int status;

	if (result == NULL)
		return fw_report_null("node");
	*result = NULL;
	if (pod_file == NULL)
		return fw_report_null("pod_file");
	if (fw_read_timeout(microseconds, &timeout) < 0)
		return FLITWAY_INVALID;
	node = calloc(1, sizeof(*node));
	if (node == NULL)
		return fw_report(FLITWAY_SYSTEM, "out of memory");
	node->timeout = DEFAULT_TIMEOUT;
	node->driver.advance = fw_requests_advance;
	TAILQ_INIT(&node->owned);
	TAILQ_INIT(&node->local);
	TAILQ_INIT(&node->fenced);
	fw_driver_init(&node->driver);
	fegetenv(&programs_mode);
	fesetenv(FE_DFL_ENV);
	status = fw_driver_call(&node->driver, set_up,
				&(struct opening){node, pod_file, name, rank, timeout});
	if (status < 0)
		release(node);
	else
		*result = node;
	fesetenv(&programs_mode);
	return status;
}

int
flitway_open(const char *pod_file, const char *name, int64_t timeout, struct flitway_node **node)
{
	return open_node(pod_file, name != NULL ? name : "", 0, timeout, node);
}

int
flitway_open_rank(const char *pod_file, int rank, int64_t timeout, struct flitway_node **node)
{
	return open_node(pod_file, NULL, rank, timeout, node);
}

/* Unless it owes others a result, closing does not wait for a silent switch for ever. */
#define LONGEST_FLUSH (2 * FW_SECOND)
/* A member that is gone does not answer one that leaves. */
#define LONGEST_LEAVE (100 * FW_MS)

static bool
has_nothing_under_way(const void *node)
{
	return ((const struct flitway_node *)node)->unended == 0;
}

static bool
is_idle(const void *node)
{
	return fw_member_is_idle(((const struct flitway_node *)node)->member);
}

static bool
is_flushed(const void *subject)
{
	const struct flitway_node *node = subject;

	/* The member's last messages are worth waiting for only if they can arrive. */
	return is_idle(node) || fw_node_is_cut_off(&node->accelerator->node);
}

static bool
has_left(const void *runtime)
{
	return fw_runtime_is_over(runtime);
}

static int
leave(void *argument)
{
	struct flitway_node *node = argument;
	struct fw_embedded *embedded = &node->driver.embedded;
	int status = FLITWAY_OK;

	fw_driver_wait(&node->driver, has_nothing_under_way, node, FW_NEVER);
	fw_driver_wait(&node->driver, is_flushed, node, FW_MIN(node->timeout, LONGEST_FLUSH));
	/* Newest first, so that the oldest failure's text is the one that stays. */
	for (struct flitway_request *request = TAILQ_LAST(&node->owned, fw_requests), *older;
	     request != NULL; request = older) {
		int outcome;

		older = TAILQ_PREV(request, fw_requests, owned);
		outcome = request->collected ? FLITWAY_OK : fw_request_collect(request);
		status = outcome < 0 ? outcome : status;
	}
	fw_touch_accelerator(node);
	if (fw_member_leave_groups(node->member, node->timeout))
		fw_driver_wait(&node->driver, is_idle, node, node->timeout);
	fw_driver_wait(&node->driver, is_flushed, node, LONGEST_LEAVE);
	fw_runtime_stop(embedded->runtime);
	fw_driver_wait(&node->driver, has_left, embedded->runtime, FW_NEVER);
	return status;
}

int
flitway_close(struct flitway_node *node)
{
	int status;

	if (node == NULL)
		return FLITWAY_OK;
	status = fw_driver_call(&node->driver, leave, node);
	release(node);
	return status;
}

int
flitway_rank(const struct flitway_node *node)
{
	return node == NULL ? fw_report_null("node") : node->rank;
}

int
flitway_size(const struct flitway_node *node)
{
	return node == NULL ? fw_report_null("node") : node->size;
}

int
flitway_find(const struct flitway_node *node, const char *name)
{
	if (node == NULL || name == NULL)
		return fw_report_null(node == NULL ? "node" : "name");
	for (uint32_t rank = 0; rank < node->pod->accelerator_count; rank++) {
		if (strcmp(fw_config_of_rank(node, rank)->name, name) == 0)
			return rank;
	}
	return fw_report(FLITWAY_INVALID, "%s has no accelerator \"%s\"", node->pod->path, name);
}

const char *
flitway_name(const struct flitway_node *node, int rank)
{
	if (node == NULL) {
		fw_report_null("node");
		return NULL;
	}
	return fw_check_rank(node, rank) < 0 ? NULL : fw_config_of_rank(node, rank)->name;
}

int
flitway_set_timeout(struct flitway_node *node, int64_t timeout)
{
	fw_time span = 0;

	if (node == NULL)
		return fw_report_null("node");
	if (timeout == 0)
		return fw_report(FLITWAY_INVALID, "no operation could end within a timeout of 0");
	if (fw_read_timeout(timeout, &span) < 0)
		return FLITWAY_INVALID;
	return fw_driver_set(&node->driver, &node->timeout, span);
}

static int
reload_keys(void *argument)
{
	struct flitway_node *node = argument;
	struct fw_runtime *runtime = node->driver.embedded.runtime;
	struct fw_rekey rekey = {0};
	struct fw_error error;
	int result;

	rekey.vpod = node->pod->vpod_of_id[fw_config_of_rank(node, node->rank)->id];
	if (rekey.vpod == FW_NONE || node->pod->vpods[rekey.vpod].key_file == NULL)
		return fw_report(FLITWAY_INVALID, "%s: %s is in no vpod that has a key",
				 node->pod->path, flitway_name(node, node->rank));
	runtime->now = fw_embedded_now(&node->driver.embedded);
	result = fw_admin_rekey(runtime, &rekey, &error);
	fw_runtime_wake(runtime);
	/* The first turn sends the call, and the second runs it. */
	fw_driver_push(&node->driver);
	fw_driver_push(&node->driver);
	return result < 0 ? fw_report(FLITWAY_SYSTEM, "%s", error.text) : FLITWAY_OK;
}

int
flitway_reload_keys(struct flitway_node *node)
{
	return node == NULL ? fw_report_null("node")
			    : fw_driver_call(&node->driver, reload_keys, node);
}
