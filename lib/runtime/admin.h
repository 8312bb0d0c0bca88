/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The administration API: every change to a running pod, whether `ctl`, a reload or a scheduled
 * fault asks for it. The caller is the control thread, or holds the runtime's lock and wakes that
 * thread afterwards. Each call logs an event, and acts on the nodes and ends that are in this
 * process, which apply it between two polls. A call that fails has changed nothing.
 *
 * reconfigure.h has the one change that all workers must see at once.
 */
#pragma once

#include "runtime/runtime.h"

void fw_admin_set_cable(struct fw_runtime *runtime, uint32_t link, enum fw_cable_state cable);
/* The state that a link starts in, which is no event. */
void fw_admin_preset_cable(struct fw_runtime *runtime, uint32_t link, enum fw_cable_state cable);

/* A link is in service only while neither it nor one of its nodes is drained. */
void fw_admin_drain_link(struct fw_runtime *runtime, uint32_t link, bool drained);
/* Restoring a node also ends its stall. */
void fw_admin_drain_node(struct fw_runtime *runtime, uint32_t node, bool drained);
bool fw_admin_is_drained(const struct fw_runtime *runtime, uint32_t link);

/* Divides the link's rate by 1, 2 or 4. */
void fw_admin_fold_link(struct fw_runtime *runtime, uint32_t link, uint32_t factor);
void fw_admin_impair_link(struct fw_runtime *runtime, uint32_t link,
			  const struct fw_impairment *impairment);

/* Stops the node without a word to its peers, until it is restarted. */
void fw_admin_crash_node(struct fw_runtime *runtime, uint32_t node);
/* Leaves only its links running, until it is restored or restarted. */
void fw_admin_stall_node(struct fw_runtime *runtime, uint32_t node);
int fw_admin_restart_node(struct fw_runtime *runtime, uint32_t node, struct fw_error *error);

int fw_admin_rekey(struct fw_runtime *runtime, const struct fw_rekey *rekey,
		   struct fw_error *error);

/* Adds an event of the caller's own to the log. `node` and `link` may be FW_NONE. */
void fw_admin_log(struct fw_runtime *runtime, enum fw_event_kind kind, uint32_t node, uint32_t link,
		  const char *cause);

/* Works out what follows from cables and crashes. It is done once for many changes: by
 * fw_runtime_update(), or by whoever needs `severed` or the peers' paths before that. */
void fw_admin_survey(struct fw_runtime *runtime);
