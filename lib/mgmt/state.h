/* SPDX-License-Identifier: Apache-2.0 */
/* What the management threads share, and how they reach the runtime and wait for other threads. */
#pragma once

#include <jansson.h>

#include "dataplane/dataplane.h"
#include "runtime/reconfigure.h"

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
	struct fw_pod *pod;
	struct fw_dataplane *dataplane;
	struct fw_runtime *runtime;
	const struct fw_pod_source *source;
	struct fw_manager_counters counters;
	atomic_bool control_is_stuck, reload_is_wanted, closing;
	atomic_uint followers;
	int closed; /* an eventfd, raised with `closing` */

	/* For one change at a time. It is taken before `lock`, and that before the runtime's. */
	pthread_mutex_t changing;
	struct fw_barrier barrier;
	json_t *exported; /* the pod file that was applied last; NULL before any reload */

	pthread_mutex_t capturing; /* guards this list. It is taken before the runtime's lock */
	struct fw_live_capture *captures;

	/* Guards these, and what a reload changes of the pod. Neither workers nor the control
	 * thread take it, and nobody waits for a client under it. */
	pthread_mutex_t lock;
	struct fw_view *view;
	bool *removed; /* by link: the pod file no longer has it */

	struct fw_control_server *server;
	struct fw_http *http;
	const char *control_name, *metrics_address; /* of those two, or NULL */
	char *telemetry_socket;			    /* DPDK's, or NULL */
	pthread_t housekeeper;
	bool has_housekeeper;
	uint64_t events_seen; /* by that thread, which warns of some */
	uint32_t warnings;
};

/* Takes the runtime's lock. It fails if the control thread is stuck, and if the run is over unless
 * the caller `only_reads`. */
int fw_manager_enter(struct fw_manager *manager, bool only_reads, struct fw_error *error);
void fw_manager_leave(struct fw_manager *manager);

/* Puts an event in the log. `link` may be FW_NONE. */
void fw_manager_log(struct fw_manager *manager, enum fw_event_kind kind, uint32_t link,
		    const char *cause);

/* A line on stderr. */
void fw_manager_warn(const char *format, ...) FW_PRINTF(1, 2);

/* Waits that long, unless the manager closes or the peer of `socket` leaves; then it is false. */
bool fw_manager_sleep(const struct fw_manager *manager, int socket, fw_time span);

/* For a loop that waits for another thread. */
struct fw_backoff {
	const struct fw_manager *manager; /* or NULL */
	fw_time until, interval;
};

struct fw_backoff fw_backoff_start(const struct fw_manager *manager, fw_time span);

/* Sleeps, a little longer each time. False once the time is up, or the manager is closing. */
bool fw_backoff_sleep(struct fw_backoff *backoff);
