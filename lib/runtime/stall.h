/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A stalled node, on its worker. Its links go on as before, but what they deliver is held, and
 * keeps its buffers and so its credits.
 */
#pragma once

#include "runtime/context.h"

/* These are for fw_context_call(). Each does nothing to a node that is in that state already. */
void fw_stall_begin(struct fw_context *context, const struct fw_rpc *rpc);
void fw_stall_end(struct fw_context *context, const struct fw_rpc *rpc);
