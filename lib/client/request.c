/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The life of a request: it is submitted, perhaps held behind a fence, launched and collected.
 * Calls come on the caller's thread, and the worker launches what a fence has held.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "client/client.h"

static const char *
text_of(const struct flitway_request *request)
{
	return request->text != NULL ? request->text : "it failed, and memory ran out as well";
}

int
fw_request_collect(struct flitway_request *request)
{
	struct flitway_node *node = request->node;
	const int status = request->status;

	if (status != FLITWAY_OK) {
		fw_report(status, "%s", text_of(request));
		node->failed_accesses -= fw_request_is_access(request);
	}
	request->collected = true;
	fw_intervals_remove(&node->inputs, &request->input);
	fw_intervals_remove(&node->outputs, &request->output);
	if (request->operation == FW_OPERATION_GROUP || request->transfer.outstanding == 0)
		fw_request_free(request);
	return status;
}

/* A fence answers for every access before it, and an access for every fence before it. */
static void
inherit_failure(struct flitway_request *request)
{
	static const char cause[] = "a fence before it failed: ";
	const bool is_fence = request->operation == FW_OPERATION_FENCE;

	for (const struct flitway_request *earlier = TAILQ_FIRST(&request->node->owned);
	     earlier != request; earlier = TAILQ_NEXT(earlier, owned)) {
		if (earlier->status == FLITWAY_OK || earlier->collected ||
		    !fw_request_is_access(earlier))
			continue;
		if (is_fence)
			fw_request_fail(request, earlier->status, "%s", text_of(earlier));
		else if (earlier->operation == FW_OPERATION_FENCE)
			fw_request_fail(request, FLITWAY_CANCELLED, "%s%s",
					strstr(text_of(earlier), cause) != NULL ? "" : cause,
					text_of(earlier));
		if (request->status != FLITWAY_OK)
			return;
	}
}

static void
launch_collective(struct flitway_request *request)
{
	struct fw_member *member = request->node->member;
	struct fw_error error;

	fw_touch_accelerator(request->node);
	if (fw_member_start(member, request->group->members, &request->collective, &error) < 0) {
		fw_request_fail(request, FLITWAY_INVALID, "%s", error.text);
		fw_request_end(request);
	} else if (request->cancelled) {
		fw_group_cancel(request->group->members, &request->collective);
	}
}

static void
launch(struct flitway_request *request)
{
	struct flitway_node *node = request->node;

	if (fw_request_is_access(request)) {
		node->accesses++;
		if (node->failed_accesses > 0)
			inherit_failure(request);
	}
	if (request->status != FLITWAY_OK || request->operation == FW_OPERATION_FENCE)
		fw_request_end(request);
	else if (request->operation == FW_OPERATION_GROUP)
		launch_collective(request);
	else
		fw_transfer_launch(request);
}

bool
fw_requests_advance(struct fw_driver *driver)
{
	struct flitway_node *node = FW_CONTAINER(driver, struct flitway_node, driver);
	struct flitway_request *first;
	bool launched = false;

	while ((first = TAILQ_FIRST(&node->fenced)) != NULL &&
	       (first->operation != FW_OPERATION_FENCE || node->accesses == 0)) {
		TAILQ_REMOVE(&node->fenced, first, queued);
		launch(first);
		launched = true;
	}
	return fw_transfers_advance(node) || launched;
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
	const struct flitway_request *wanted = submission->wanted;
	struct flitway_node *node = wanted->node;
	struct flitway_request *request;
	struct fw_error error;

	if (wanted->operation == FW_OPERATION_GROUP &&
	    fw_collective_check(wanted->group->members, &wanted->collective, &error) < 0)
		return fw_report(FLITWAY_INVALID, "%s", error.text);
	if ((request = malloc(sizeof(*request))) == NULL)
		return fw_report(FLITWAY_SYSTEM, "out of memory");
	*request = *wanted;
	if (fw_check_overlap(request) < 0) {
		free(request);
		return FLITWAY_INVALID;
	}
	fw_intervals_add(&node->inputs, &request->input);
	fw_intervals_add(&node->outputs, &request->output);
	request->timeout = node->timeout;
	node->unended++;
	if (request->operation == FW_OPERATION_GROUP)
		fw_group_adopt(request);
	TAILQ_INSERT_TAIL(&node->owned, request, owned);
	if (fw_request_is_access(request))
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

static int
check_transfer(const struct flitway_node *node, enum fw_operation operation,
	       const struct fw_transfer *transfer)
{
	if (node == NULL)
		return fw_report_null("node");
	if (operation != FW_OPERATION_ATOMIC && transfer->data == NULL && transfer->length > 0)
		return fw_report_null("data");
	if (transfer->address > FW_REGIONS_END ||
	    transfer->length > FW_REGIONS_END - transfer->address)
		return fw_report(FLITWAY_INVALID,
				 "%" PRIu64 " bytes at 0x%" PRIx64 " do not lie below 2^56",
				 transfer->length, transfer->address);
	return fw_check_rank(node, transfer->rank);
}

static int
submit_transfer(struct flitway_node *node, enum fw_operation operation, struct fw_transfer transfer,
		struct flitway_request **handle)
{
	const struct flitway_request request = {
		.node = node, .operation = operation, .transfer = transfer};

	if (check_transfer(node, operation, &transfer) < 0)
		return fw_request_refuse(handle, FLITWAY_INVALID);
	return fw_request_submit(&request, handle);
}

int
flitway_read(struct flitway_node *node, int rank, uint64_t address, void *data, size_t length,
	     struct flitway_request **request)
{
	const struct fw_transfer read = {
		.rank = rank, .address = address, .length = length, .data = data};

	return submit_transfer(node, FW_OPERATION_READ, read, request);
}

int
flitway_write(struct flitway_node *node, int rank, uint64_t address, const void *data,
	      size_t length, struct flitway_request **request)
{
	const struct fw_transfer write = {
		.rank = rank, .address = address, .length = length, .data = (void *)data};

	return submit_transfer(node, FW_OPERATION_WRITE, write, request);
}

int
flitway_atomic(struct flitway_node *node, int rank, uint64_t address, size_t bytes,
	       enum flitway_atomic_op op, uint64_t value, uint64_t compare, uint64_t *old,
	       struct flitway_request **request)
{
	struct fw_transfer word = {.rank = rank, .address = address, .length = bytes, .data = old};

	if (fw_read_atomic(address, bytes, op, value, compare, &word.atomic) < 0)
		return fw_request_refuse(request, FLITWAY_INVALID);
	word.atomic.fetch = old != NULL;
	return submit_transfer(node, FW_OPERATION_ATOMIC, word, request);
}

int
flitway_fence(struct flitway_node *node, struct flitway_request **request)
{
	return submit_transfer(node, FW_OPERATION_FENCE, (struct fw_transfer){0}, request);
}

struct wait {
	struct flitway_request *request;
	fw_time timeout;
	bool polls;
};

static int
await(void *argument)
{
	const struct wait *wait = argument;
	struct flitway_request *request = wait->request;
	struct fw_driver *driver = &request->node->driver;

	if (wait->polls)
		fw_driver_poll(driver, has_ended, request);
	else if (wait->timeout > 0)
		fw_driver_wait(driver, has_ended, request, wait->timeout);
	else if (!request->ended)
		fw_driver_glance(driver);
	return request->ended ? fw_request_collect(request) : FLITWAY_PENDING;
}

static int
wait_for(struct flitway_request **request, struct wait *wait)
{
	int status;

	if (request == NULL)
		return fw_report_null("request");
	if (*request == NULL)
		return FLITWAY_OK;
	wait->request = *request;
	status = fw_driver_call(&wait->request->node->driver, await, wait);
	/* A node that has failed keeps its requests until it is closed. */
	if (status != FLITWAY_PENDING)
		*request = NULL;
	return status;
}

int
flitway_wait(struct flitway_request **request, int64_t timeout)
{
	struct wait wait = {0};

	if (fw_read_timeout(timeout, &wait.timeout) < 0)
		return FLITWAY_INVALID;
	return wait_for(request, &wait);
}

int
flitway_test(struct flitway_request **request)
{
	return flitway_wait(request, 0);
}

int
flitway_poll(struct flitway_request **request)
{
	return wait_for(request, &(struct wait){.polls = true});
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
	else
		fw_group_cancel(request->group->members, &request->collective);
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
