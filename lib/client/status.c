/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Records how calls and requests end, and checks arguments that several calls share. It runs on the
 * caller's thread or on the worker.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/client.h"

_Static_assert((int)FLITWAY_ATOMIC_CAS == FW_ATOMIC_CAS, "atomics are numbered alike");

static _Thread_local struct fw_error last_error;

const char *
flitway_last_error(void)
{
	return last_error.text;
}

const char *
flitway_version(void)
{
	return FLITWAY_VERSION;
}

int
fw_report(enum flitway_status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(last_error.text, sizeof(last_error.text), format, arguments);
	va_end(arguments);
	return status;
}

int
fw_report_null(const char *argument)
{
	return fw_report(FLITWAY_INVALID, "`%s` is NULL", argument);
}

int
fw_read_timeout(int64_t microseconds, fw_time *timeout)
{
	if (microseconds < FLITWAY_FOREVER)
		return fw_report(FLITWAY_INVALID, "a timeout of %" PRId64 " is negative",
				 microseconds);
	*timeout = (uint64_t)microseconds > FW_MAX_TIME / FW_US ? FW_NEVER : microseconds * FW_US;
	return FLITWAY_OK;
}

int
fw_read_atomic(uint64_t address, size_t bytes, enum flitway_atomic_op op, uint64_t value,
	       uint64_t compare, struct fw_atomic *atomic)
{
	if ((unsigned int)op >= FW_ATOMIC_OPS)
		return fw_report(FLITWAY_INVALID, "there is no atomic operation %d", (int)op);
	if (bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8)
		return fw_report(FLITWAY_INVALID, "an atomic has 1, 2, 4 or 8 bytes, not %zu",
				 bytes);
	if (address % bytes != 0)
		return fw_report(FLITWAY_INVALID,
				 "address 0x%" PRIx64 " is not aligned to the atomic's %zu bytes",
				 address, bytes);
	*atomic = (struct fw_atomic){
		.op = (enum fw_atomic_op)op, .bytes = bytes, .value = value, .compare = compare};
	return FLITWAY_OK;
}

int
fw_check_rank(const struct flitway_node *node, int rank)
{
	if (rank >= 0 && (uint32_t)rank < node->pod->accelerator_count)
		return FLITWAY_OK;
	return fw_report(FLITWAY_INVALID, "%s has no rank %d: it has %u accelerators",
			 node->pod->path, rank, node->pod->accelerator_count);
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
	if (fw_request_is_access(request)) {
		node->accesses--;
		node->failed_accesses += request->status != FLITWAY_OK;
	}
	fw_driver_announce(&node->driver);
}

void
fw_request_free(struct flitway_request *request)
{
	TAILQ_REMOVE(&request->node->owned, request, owned);
	free(request->text);
	free(request);
}
