/* SPDX-License-Identifier: Apache-2.0 */
/* A small pod under load in this process, with a manager, and a client of it. */
#pragma once

#include <pthread.h>

#include "base/system.h"
#include "base/testing.h"
#include "mgmt/commands/commands.h"
#include "mgmt/manager.h"

/*
 * Two leaves and two spines. gpu0 writes the same few blocks over gpu1's slow link, by the only
 * path, so only leaf0's queues keep them in order; gpu3 writes to gpu2 across the spines.
 * `settings` are as for --set, with spaces between them and ' for ".
 */
struct fw_pod *load_pod(const char *settings, struct fw_error *error);

struct running {
	struct fw_pod_source source;
	struct fw_supervisor supervisor;
	_Atomic(const char *) settings; /* that the next reload finds */
	char *folder, *socket;
	struct fw_pod *pod;
	struct fw_manager *manager;
	struct fw_dataplane *dataplane;
	struct fw_runtime *runtime;
	pthread_t control;
	atomic_bool stall, is_stalled, stop;
};

/* For cmocka. The second checks that the workloads lost nothing. */
int start_running(void **state);
int stop_running(void **state);

/* A channel to the control socket. */
struct fw_channel dial(const struct running *running);

/* `request` has ' for ". The caller owns the answer. */
json_t *ask(const struct running *running, const char *request);
void assert_done(const struct running *running, const char *request);
void assert_refused(const struct running *running, const char *request, const char *message);

/* Of the status; or of a node, or a link. */
int64_t count_of(const struct running *running, const char *name, const char *key);

/* Returns once that count has risen, or fails after a long time. */
void await_growth(const struct running *running, const char *name, const char *key);

void assert_contains(const char *text, const char *part);
