/* SPDX-License-Identifier: Apache-2.0 */
/* What the control socket answers. A command is a function here and a row in control_server.c, and
 * runs on its client's own management thread. */
#pragma once

#include "mgmt/control_socket.h"
#include "mgmt/view.h"
#include "workload/scenario.h"

struct fw_request {
	struct fw_manager *manager;
	const json_t *json;
	struct fw_channel *channel; /* NULL unless it came by the socket */
	struct fw_error error;
	/* Of a failure: the request was good, but the process did not get it done. */
	bool was_valid;
};

enum fw_selection {
	FW_BY_LINK,
	FW_BY_NODE,
};

/* Returns the answer, or NULL and an error. It may wait. */
typedef json_t *fw_command(struct fw_request *request);

fw_command fw_command_status, fw_command_links, fw_command_nodes, fw_command_routes,
	fw_command_groups, fw_command_cores, fw_command_top, fw_command_events;
fw_command fw_command_link, fw_command_node, fw_command_rekey, fw_command_reload,
	fw_command_capture;

/* "" if the request has no such text. */
const char *fw_request_text(const struct fw_request *request, const char *key);

/* `otherwise` if the request has no such number, or a negative one. */
uint64_t fw_request_count(const struct fw_request *request, const char *key, uint64_t otherwise);

/* In nanoseconds, and at most FW_MAX_TIME. */
fw_time fw_request_time(const struct fw_request *request, const char *key, fw_time otherwise);

/*
 * By link or by node, those that "names" lists; or all of this process, if there is no such key. To
 * be freed. NULL if one is unknown, or is not in this process.
 */
bool *fw_request_select(struct fw_request *request, enum fw_selection what);

/* Closes the view, and has the answer say so if some of its figures are old. */
json_t *fw_command_conclude(struct fw_request *request, const struct fw_view *view, json_t *answer);

/* Waits until an action has taken effect on these links, or fails with one on which it has not. */
int fw_await_links(struct fw_request *request, const bool *links, enum fw_action action,
		   fw_time timeout);

/* Waits that long, unless the client leaves or the manager closes; then it is false. */
bool fw_request_pause(const struct fw_request *request, fw_time span);

/* An answer that more will follow. Takes `answer` over. */
int fw_request_send(struct fw_request *request, json_t *answer);

/* Clears away the captures that have ended, and tells of any capture or mirror that has failed. */
void fw_live_captures_update(struct fw_manager *manager);
json_t *fw_live_captures_json(struct fw_manager *manager);

/* Finish them when the workers have stopped, and free them when no client is left. */
void fw_live_captures_finish(struct fw_manager *manager);
void fw_live_captures_free(struct fw_manager *manager);
