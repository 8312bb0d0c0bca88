/* SPDX-License-Identifier: Apache-2.0 */
/* What request.c and status.c both need to know of a request, on any thread. */
#pragma once

#include "client/client.h"

/* Whether it keeps its order with fences. */
static inline bool
fw_request_is_access(const struct flitway_request *request)
{
	return request->operation != FW_OPERATION_GROUP ||
	       fw_collective_is_primitive(request->collective.type);
}
