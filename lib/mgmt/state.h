/* SPDX-License-Identifier: Apache-2.0 */
/* The inside of a manager, for the rest of lib/mgmt. */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "base/counters.h"
#include "base/system.h"
#include "mgmt/manager.h"
#include "runtime/event_log.h"
#include "runtime/local_runtime.h"

/* A thread that has not answered for this long counts as stuck. */
#define FW_ANSWER_TIME FW_SECOND

#define FW_MANAGER_COUNTERS(X)                                                         \
	X(reloads, "Reloads that were applied.")                                       \
	X(refused_reloads, "Reloads that were refused, and changed nothing.")          \
	X(refused_clients, "Clients refused as another user's, or as one too many.")   \
	X(bad_requests, "Control requests that were late, too long or malformed.")     \
	X(evicted_connections, "HTTP connections closed to make room for newer ones.") \
	X(uncaptured_frames, "Frames that a live capture had no room for.")            \
	X(failed_captures, "Captures and mirrors that could not be written.")

struct fw_manager_counters {
#define FW_DECLARE_ATOMIC(name, help) _Atomic uint64_t name;
	FW_MANAGER_COUNTERS(FW_DECLARE_ATOMIC)
#undef FW_DECLARE_ATOMIC
};

struct fw_manager {
	struct fw_attendant attendant;
	struct fw_pod *pod;
	struct fw_dataplane *dataplane;
	struct fw_local_runtime *local;
	const struct fw_pod_source *source;
	struct fw_manager_counters counters;
	struct fw_event_log events;
	uint32_t warnings; /* events that went to stderr */

	_Atomic(struct fw_errand_slip *) errand;
	atomic_bool control_is_stuck, control_has_begun, is_stopping, reload_is_wanted, closing;
	atomic_uint followers;
	int closed; /* an eventfd, raised with `closing` */

	/* For one change at a time. It is taken before `lock`. */
	pthread_mutex_t changing;
	struct fw_pause *pause;
	struct fw_live_captures *captures;
	json_t *exported;	 /* the pod file that was applied last; NULL before any reload */
	fw_time longest_timeout; /* of the links, at the start */

	/* Guards these, and what a reload changes of the pod. Neither workers nor the control
	 * thread take it, and nobody waits for a client under it. */
	pthread_mutex_t lock;
	struct fw_view *view;
	bool *removed; /* by link: the pod file no longer has it */

	struct fw_control_server *server;
	struct fw_http *http;
	char *telemetry_socket; /* DPDK's, or NULL */
	pthread_t housekeeper;
	bool has_housekeeper;
};

typedef int fw_errand_function(struct fw_manager *manager, void *argument, fw_time now,
			       struct fw_error *error);

/* Has the control thread call `run`, and returns its result. If that thread is stuck or the run is
 * over, it fails, and `run` is never called. */
int fw_manager_do(struct fw_manager *manager, fw_errand_function *run, void *argument,
		  struct fw_error *error);

/* Puts an event in the log and the report. `link` may be FW_NONE. */
void fw_manager_announce(struct fw_manager *manager, enum fw_event_kind kind, uint32_t link,
			 const char *cause);

/* A line on stderr. */
void fw_manager_warn(const char *format, ...) FW_PRINTF(1, 2);

/* For a loop that waits for another thread. */
struct fw_patience {
	const struct fw_manager *manager;
	fw_time until, nap;
};

struct fw_patience fw_patience_of(const struct fw_manager *manager, fw_time span);

/* Naps, a little longer each time. False once the time is up, or the manager is closing. */
bool fw_patience_lasts(struct fw_patience *patience);

/* False if the manager is closing. */
bool fw_manager_sleep(const struct fw_manager *manager, fw_time span);
