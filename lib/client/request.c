/* SPDX-License-Identifier: Apache-2.0 */
/* The life of a request: submitted, perhaps held behind a fence, launched, ended and collected. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/client.h"

/* Whether it keeps its order with fences. */
static bool
is_access(const struct flitway_request *request)
{
	return request->operation != FW_OPERATION_GROUP ||
	       fw_collective_is_primitive(request->collective.type);
}

static const char *
text_of(const struct flitway_request *request)
{
	return request->text != NULL ? request->text : "it failed, and memory ran out as well";
}

void
fw_request_fail(struct flitway_request *request, enum flitway_status status, const char *format,
		...)
{
	va_list arguments;

	if (request->status != FLITWAY_OK)
		return;
	request->status = status;
	va_start(arguments, format);
	if (vasprintf(&request->text, format, arguments) < 0)
		request->text = NULL;
	va_end(arguments);
}

void
fw_request_end(struct flitway_request *request)
{
	struct flitway_node *node = request->node;

	request->ended = true;
	node->unended--;
	if (request->group != NULL)
		request->group->unended--;
	if (is_access(request)) {
		node->accesses--;
		node->failed_accesses += request->status != FLITWAY_OK;
	}
	fw_driver_announce(&node->driver);
}

void
fw_request_free(struct fw_requests *list, struct flitway_request *request)
{
	TAILQ_REMOVE(list, request, owned);
	free(request->text);
	free(request);
}

int
fw_request_collect(struct flitway_request *request)
{
	struct flitway_node *node = request->node;
	const int status = request->status;

	if (status != FLITWAY_OK) {
		fw_report(status, "%s", text_of(request));
		node->failed_accesses -= is_access(request);
	}
	if (request->operation != FW_OPERATION_GROUP && request->transfer.outstanding > 0) {
		request->collected = true;
		TAILQ_REMOVE(&node->owned, request, owned);
		TAILQ_INSERT_TAIL(&node->given_up, request, owned);
	} else {
		fw_request_free(&node->owned, request);
	}
	return status;
}

/* A fence answers for every access before it, and an access for every fence before it. */
static void
inherit_failure(struct flitway_request *request)
{
	const bool is_fence = request->operation == FW_OPERATION_FENCE;

	for (const struct flitway_request *earlier = TAILQ_FIRST(&request->node->owned);
	     earlier != request; earlier = TAILQ_NEXT(earlier, owned)) {
		if (earlier->status == FLITWAY_OK || !is_access(earlier))
			continue;
		if (is_fence)
			fw_request_fail(request, earlier->status, "%s", text_of(earlier));
		else if (earlier->operation == FW_OPERATION_FENCE)
			fw_request_fail(request, FLITWAY_CANCELLED, "a fence before it failed: %s",
					text_of(earlier));
		if (request->status != FLITWAY_OK)
			return;
	}
}

static void
launch(struct flitway_request *request)
{
	struct flitway_node *node = request->node;

	if (is_access(request)) {
		node->accesses++;
		if (node->failed_accesses > 0)
			inherit_failure(request);
	}
	if (request->status != FLITWAY_OK || request->operation == FW_OPERATION_FENCE)
		fw_request_end(request);
	else if (request->operation == FW_OPERATION_GROUP)
		TAILQ_INSERT_TAIL(&node->waiting, request, queued);
	else
		fw_transfer_launch(request);
}

static bool
launch_unfenced(struct flitway_node *node)
{
	struct flitway_request *first;
	bool launched = false;

	while ((first = TAILQ_FIRST(&node->fenced)) != NULL &&
	       (first->operation != FW_OPERATION_FENCE || node->accesses == 0)) {
		TAILQ_REMOVE(&node->fenced, first, queued);
		launch(first);
		launched = true;
	}
	return launched;
}

bool
fw_requests_advance(struct fw_driver *driver)
{
	struct flitway_node *node = FW_CONTAINER(driver, struct flitway_node, driver);
	bool advanced = launch_unfenced(node);

	advanced |= fw_collectives_advance(node);
	advanced |= fw_transfers_advance(node);
	return advanced;
}

static bool
has_ended(const void *request)
{
	return ((const struct flitway_request *)request)->ended;
}

int
fw_request_refuse(struct flitway_request **handle, int status)
{
	if (handle != NULL)
		*handle = NULL;
	return status;
}

struct submission {
	const struct flitway_request *wanted;
	struct flitway_request **handle;
};

static int
submit(void *argument)
{
	const struct submission *submission = argument;
	struct flitway_node *node = submission->wanted->node;
	struct flitway_request *request = malloc(sizeof(*request));

	if (request == NULL)
		return fw_report(FLITWAY_SYSTEM, "out of memory");
	*request = *submission->wanted;
	if (fw_check_overlap(request) < 0) {
		free(request);
		return FLITWAY_INVALID;
	}
	request->timeout = node->timeout;
	node->unended++;
	if (request->group != NULL)
		fw_group_adopt(request);
	TAILQ_INSERT_TAIL(&node->owned, request, owned);
	if (is_access(request))
		TAILQ_INSERT_TAIL(&node->fenced, request, queued);
	else
		launch(request);
	fw_requests_advance(&node->driver);
	fw_driver_push(&node->driver);
	if (submission->handle != NULL && request->status != FLITWAY_INVALID) {
		*submission->handle = request;
		return FLITWAY_OK;
	}
	fw_driver_wait(&node->driver, has_ended, request, FW_NEVER);
	return fw_request_collect(request);
}

int
fw_request_submit(const struct flitway_request *wanted, struct flitway_request **handle)
{
	const int status =
		fw_driver_call(&wanted->node->driver, submit, &(struct submission){wanted, handle});

	return status < 0 ? fw_request_refuse(handle, status) : status;
}

int
flitway_fence(struct flitway_node *node, struct flitway_request **request)
{
	const struct flitway_request fence = {.node = node, .operation = FW_OPERATION_FENCE};

	if (node == NULL)
		return fw_request_refuse(request, fw_report_null("node"));
	return fw_request_submit(&fence, request);
}

struct wait {
	struct flitway_request *request;
	fw_time patience;
};

static int
await(void *argument)
{
	const struct wait *wait = argument;
	struct flitway_request *request = wait->request;
	struct fw_driver *driver = &request->node->driver;

	if (wait->patience > 0)
		fw_driver_wait(driver, has_ended, request, fw_deadline_after(wait->patience));
	else if (!request->ended)
		fw_driver_glance(driver);
	return request->ended ? fw_request_collect(request) : FLITWAY_PENDING;
}

int
flitway_wait(struct flitway_request **request, int64_t timeout)
{
	struct wait wait;
	int status;

	if (request == NULL)
		return fw_report_null("request");
	if (fw_read_timeout(timeout, &wait.patience) < 0)
		return FLITWAY_INVALID;
	if (*request == NULL)
		return FLITWAY_OK;
	wait.request = *request;
	status = fw_driver_call(&wait.request->node->driver, await, &wait);
	/* A node that has failed keeps its requests until it is closed. */
	if (status != FLITWAY_PENDING)
		*request = NULL;
	return status;
}

int
flitway_test(struct flitway_request **request)
{
	return flitway_wait(request, 0);
}

static int
cancel(void *argument)
{
	struct flitway_request *request = argument;
	struct flitway_node *node = request->node;

	request->cancelled = true;
	if (request->ended || request->operation == FW_OPERATION_FENCE)
		return FLITWAY_OK;
	fw_touch_accelerator(node);
	if (request->operation != FW_OPERATION_GROUP)
		fw_transfer_cancel(request);
	else if (request->started)
		fw_member_cancel(node->member, &request->collective);
	fw_driver_push(&node->driver);
	return FLITWAY_OK;
}

int
flitway_cancel(struct flitway_request *request)
{
	if (request == NULL)
		return fw_report_null("request");
	return fw_driver_call(&request->node->driver, cancel, request);
}
