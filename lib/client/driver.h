/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Who drives a guest. A caller that waits does so itself: one leads, and others follow on a
 * condition. When no caller has led for a moment, the keeper takes over, a thread that mostly
 * sleeps. So calls that come back to back cost no change of thread.
 *
 * One lock covers the guest and all that its owner has. Calls here are made with it held, between
 * fw_driver_enter() and fw_driver_leave(), unless they say otherwise.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "dataplane/clock.h"
#include "dataplane/guest.h"
#include "dataplane/idleness.h"

/* The leader's place, or the keeper's. */
struct fw_sleeper {
	int event;     /* an eventfd that ends its sleep */
	bool watching; /* it sleeps on the guest, and relies on nobody else taking a turn */
	struct fw_idleness idle;
};

struct fw_driver {
	struct fw_guest guest;
	/* The owner's work after each turn. Returns whether it calls for another. */
	bool (*advance)(struct fw_driver *driver);

	pthread_mutex_t lock;
	atomic_uint arriving; /* threads that wait for the lock */
	pthread_cond_t changed;
	uint32_t followers;
	struct fw_sleeper leader, keeper;
	bool led;
	fw_time lease; /* until when the keeper stands by */
	pthread_t thread;
	bool has_thread, stopping;
	bool keeper_dismissed; /* until the leader is done */
};

/* What a caller had before it entered. */
struct fw_visit {
	unsigned int float_mode;
	int cancel_state;
};

static inline fw_time
fw_driver_now(void)
{
	return fw_kernel_time(CLOCK_MONOTONIC);
}

/* Without the lock. `advance` is set, and the rest is zero. Free it even if this fails. */
int fw_driver_init(struct fw_driver *driver, struct fw_error *error);
/* Without the lock. The owner closes the guest afterwards. */
void fw_driver_free(struct fw_driver *driver);

int fw_driver_start_keeper(struct fw_driver *driver, struct fw_error *error);

struct fw_visit fw_driver_enter(struct fw_driver *driver);
void fw_driver_leave(struct fw_driver *driver, struct fw_visit visit);

/* The owner has new work: takes a turn at once. */
void fw_driver_push(struct fw_driver *driver);

/* Takes a turn, unless another thread is seeing to that. */
void fw_driver_glance(struct fw_driver *driver);

/* Returns true once `is_ready` does, and false at the deadline. The lock is let go meanwhile. */
bool fw_driver_wait(struct fw_driver *driver, bool (*is_ready)(const void *subject),
		    const void *subject, fw_time deadline);

/* Something that followers may wait for has happened. */
static inline void
fw_driver_announce(struct fw_driver *driver)
{
	if (driver->followers > 0)
		pthread_cond_broadcast(&driver->changed);
}
