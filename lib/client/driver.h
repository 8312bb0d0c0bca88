/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Decides which thread polls the embedded runtime. A caller that waits does so itself: one is the
 * leader, and the others follow on a condition variable. When no caller has polled for a moment,
 * the progress thread takes over. So calls that come back to back cost no change of thread.
 *
 * One lock covers the runtime and all that its owner has. Calls here are made with it held, within
 * fw_driver_call(), unless they say otherwise.
 *
 * fw_fatal() in any thread makes the driver fail: the links close, and every thread that is within
 * a call is unwound as soon as it has the lock again. Nothing looks at the runtime after that.
 *
 * It opens and closes descriptors only with the lock, so a child of fork() can close them all.
 */
#pragma once

#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/owner.h"
#include "dataplane/embedded.h"
#include "dataplane/workers/clock.h"
#include "dataplane/workers/idleness.h"

/* The leader's place, or the progress thread's. */
struct fw_sleeper {
	int event;     /* an eventfd that ends its sleep */
	bool watching; /* it sleeps on the runtime, and relies on nobody else taking a turn */
	struct fw_idleness idle;
};

struct fw_driver {
	struct fw_embedded embedded;
	/* The owner's work after each turn. Returns whether it calls for another. */
	bool (*advance)(struct fw_driver *driver);
	fw_time advance_at; /* when the owner next needs a turn, by the runtime's clock */

	locale_t c_locale;
	struct fw_owner memory;
	bool failed;
	struct fw_error failure;
	bool inherited; /* this is a child of the process that made it */
	LIST_ENTRY(fw_driver) in_process;

	pthread_mutex_t lock;
	atomic_uint arriving; /* threads that wait for the lock */
	pthread_cond_t changed;
	uint32_t followers;
	struct fw_sleeper leader, progress;
	bool led;
	fw_time lease; /* until when the progress thread stands by */
	pthread_t thread;
	bool has_thread, stopping;
	bool progress_is_suspended; /* until the leader is done */
};

static inline fw_time
fw_driver_now(void)
{
	return fw_kernel_time(CLOCK_MONOTONIC);
}

/* Without the lock. `advance` is set, and the rest is zero. */
void fw_driver_init(struct fw_driver *driver);

/*
 * Without the lock. Stops the progress thread, and calls `release` to free what the owner has and
 * close the runtime. If the driver has failed, or in a forked child, all is freed without it.
 */
void fw_driver_close(struct fw_driver *driver, int (*release)(void *argument), void *argument);

/*
 * Without the lock: the one way in. Calls `body` with the lock, in the C locale and the default
 * floating-point mode, and returns its status; or reports that the driver is of no more use.
 */
int fw_driver_call(struct fw_driver *driver, int (*body)(void *argument), void *argument);
/* Such a call that only changes a setting. */
int fw_driver_set(struct fw_driver *driver, uint64_t *place, uint64_t value);

/* Before the first wait. */
int fw_driver_open(struct fw_driver *driver, struct fw_error *error);
int fw_driver_start_thread(struct fw_driver *driver, struct fw_error *error);

/* The owner has new work: takes a turn at once. */
void fw_driver_push(struct fw_driver *driver);

/* Takes a turn, unless another thread is seeing to that. */
void fw_driver_glance(struct fw_driver *driver);

/* Takes turns until `is_ready` or there is no work, briefly, for a caller that will be back. */
void fw_driver_poll(struct fw_driver *driver, bool (*is_ready)(const void *subject),
		    const void *subject);

/* Returns true once `is_ready` does, and false after `timeout`. The lock is let go meanwhile. */
bool fw_driver_wait(struct fw_driver *driver, bool (*is_ready)(const void *subject),
		    const void *subject, fw_time timeout);

/* Something that followers may wait for has happened. */
static inline void
fw_driver_announce(struct fw_driver *driver)
{
	if (driver->followers > 0)
		pthread_cond_broadcast(&driver->changed);
}
