/* SPDX-License-Identifier: Apache-2.0 */
/* The processes of one chaos session: a pod's programs and switches, and the signals they get. */
#pragma once

#include <sys/types.h>

#include "chaos/model.h"

/* Ranks come first, and then switches. */
#define MOST_NODES (RANKS + MOST_PLANES)

struct processes {
	struct model *model;
	const char *flitway;
	char *pod_file;
	unsigned int count;
	pid_t ids[MOST_NODES]; /* zero while it is dead */
	bool is_stopped[MOST_NODES];
};

/* Writes the pod into `folder`, and starts everything. */
int processes_start(struct processes *processes, const struct session *session, const char *flitway,
		    const char *folder, struct fw_error *error);
void processes_end(struct processes *processes);

const char *node_name(unsigned int node);

void start_node(struct processes *processes, unsigned int node);
void kill_node(struct processes *processes, unsigned int node);
void pause_node(struct processes *processes, unsigned int node, bool paused);

static inline bool
node_runs(const struct processes *processes, unsigned int node)
{
	return processes->ids[node] != 0 && !processes->is_stopped[node];
}

/* Fails if a rank has seen a violation, or a process has ended by itself. */
int processes_check(struct processes *processes, struct fw_error *error);

/* Asks a switch that runs. */
bool switch_has_all_links(const struct processes *processes, unsigned int node);
