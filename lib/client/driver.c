/* SPDX-License-Identifier: Apache-2.0 */
/* Polls the embedded runtime, on a caller's thread or on the progress thread. */
#include "client/driver.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <xmmintrin.h>

#include "base/fatal.h"
#include "base/system.h"
#include "client/client.h"

/* After a caller has led, the progress thread expects the next one for this long. */
#define LEASE FW_MS
/* While calls keep coming it looks less often, since each look takes the CPU from a caller. */
#define LONGEST_STANDBY (4 * FW_MS)

void
fw_driver_lock(struct fw_driver *driver)
{
	if (pthread_mutex_trylock(&driver->lock) == 0)
		return;
	atomic_fetch_add_explicit(&driver->arriving, 1, memory_order_relaxed);
	pthread_mutex_lock(&driver->lock);
	atomic_fetch_sub_explicit(&driver->arriving, 1, memory_order_relaxed);
}

/* Whenever the lock has been let go. */
static void
unwind_if_failed(const struct fw_driver *driver)
{
	if (fw_unlikely(driver->failed))
		fw_fatal("%s", driver->failure.text);
}

static void
take_lock(struct fw_driver *driver)
{
	fw_driver_lock(driver);
	unwind_if_failed(driver);
}

static void
disconnect(void *embedded)
{
	fw_embedded_disconnect(embedded);
}

static void
fail(struct fw_driver *driver, const struct fw_error *cause)
{
	struct fw_error ignored;

	driver->failed = true;
	driver->failure = *cause;
	fw_try(disconnect, &driver->embedded, &ignored);
	fw_event_raise(driver->leader.event);
	fw_event_raise(driver->progress.event);
	fw_driver_announce(driver);
}

struct call {
	int (*body)(void *argument);
	void *argument;
	int status;
};

static void
run(void *argument)
{
	struct call *call = argument;

	call->status = call->body(call->argument);
}

int
fw_driver_call(struct fw_driver *driver, int (*body)(void *argument), void *argument)
{
	const unsigned int float_mode = _mm_getcsr();
	struct call call = {body, argument, FLITWAY_SYSTEM};
	struct fw_error error;
	locale_t locale;
	int cancel_state;

	if (fw_unlikely(driver->inherited))
		return fw_report(FLITWAY_INVALID,
				 "the handle belongs to the process that this one was forked from");
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	/* Our arithmetic must neither spring the program's traps nor raise its flags. */
	_mm_setcsr(_MM_MASK_MASK);
	locale = uselocale(driver->c_locale);
	fw_driver_lock(driver);
	fw_owner_set(&driver->memory);
	if (!driver->failed && fw_try(run, &call, &error) < 0 && !driver->failed)
		fail(driver, &error);
	if (fw_unlikely(driver->failed))
		fw_report(FLITWAY_SYSTEM, "the accelerator has failed and left the pod: %s",
			  driver->failure.text);
	fw_owner_set(NULL);
	pthread_mutex_unlock(&driver->lock);
	uselocale(locale);
	_mm_setcsr(float_mode);
	pthread_setcancelstate(cancel_state, NULL);
	return call.status;
}

static void
wake(struct fw_sleeper *sleeper)
{
	if (sleeper->watching)
		fw_event_raise(sleeper->event);
	sleeper->watching = false;
}

static bool
turn(struct fw_driver *driver)
{
	const bool worked = fw_embedded_turn(&driver->embedded);
	const bool advanced = driver->advance(driver);

	wake(&driver->leader);
	wake(&driver->progress);
	return worked || advanced;
}

static void
sleep_for(struct fw_driver *driver, struct fw_sleeper *sleeper, fw_time timeout, bool watching)
{
	const struct timespec span = fw_timespec(timeout);
	struct pollfd wanted[] = {{.fd = sleeper->event, .events = POLLIN},
				  {.fd = driver->embedded.descriptor, .events = POLLIN}};
	eventfd_t raised;

	sleeper->watching = watching;
	pthread_mutex_unlock(&driver->lock);
	ppoll(wanted, 1 + watching, &span, NULL);
	if (wanted[0].revents != 0)
		eventfd_read(sleeper->event, &raised);
	take_lock(driver);
	sleeper->watching = false;
}

static void
give_way(struct fw_driver *driver)
{
	pthread_mutex_unlock(&driver->lock);
	sched_yield();
	take_lock(driver);
}

/* The lock is not fair, so a thread that keeps it busy must make room for the others. */
static void
share_lock(struct fw_driver *driver)
{
	if (driver->followers > 0 ||
	    atomic_load_explicit(&driver->arriving, memory_order_relaxed) > 0)
		give_way(driver);
}

static void
rest(struct fw_driver *driver, struct fw_sleeper *sleeper, fw_time now, fw_time deadline)
{
	const fw_time embedded_due = fw_embedded_due(&driver->embedded, driver->advance_at);
	const fw_time due = FW_MIN(embedded_due, deadline);
	fw_time timeout = due > now ? due - now : 0;

	switch (fw_idleness_choose(&sleeper->idle, now, timeout)) {
	case FW_SPIN:
		_mm_pause();
		share_lock(driver);
		break;
	case FW_YIELD:
		give_way(driver);
		fw_idleness_note_yield(&sleeper->idle, now, fw_driver_now());
		break;
	case FW_SLEEP:
		timeout = fw_embedded_park(&driver->embedded, timeout, now - sleeper->idle.since);
		if (timeout > 0)
			sleep_for(driver, sleeper, timeout, true);
		break;
	}
}

static void
pause_between_turns(struct fw_driver *driver, struct fw_sleeper *sleeper, bool worked, fw_time now,
		    fw_time deadline)
{
	if (worked) {
		fw_idleness_note_work(&sleeper->idle, now);
		share_lock(driver);
	} else {
		rest(driver, sleeper, now, deadline);
	}
}

static int
make_progress(void *argument)
{
	struct fw_driver *driver = argument;
	fw_time standby = 0;

	while (!driver->stopping) {
		const fw_time now = fw_driver_now();

		if (now < driver->lease) {
			sleep_for(driver, &driver->progress, FW_MAX(driver->lease - now, standby),
				  false);
			standby = FW_MIN(standby + LEASE / 4, LONGEST_STANDBY);
		} else if (driver->led) {
			driver->progress_is_suspended = true;
			sleep_for(driver, &driver->progress, FW_NEVER, false);
		} else {
			const bool worked = turn(driver);

			standby = 0;
			pause_between_turns(driver, &driver->progress, worked, fw_driver_now(),
					    FW_NEVER);
		}
	}
	return FLITWAY_OK;
}

static void *
run_progress_thread(void *driver)
{
	prctl(PR_SET_TIMERSLACK, FW_SHORTEST_SLEEP);
	fw_driver_call(driver, make_progress, driver);
	return NULL;
}

void
fw_driver_push(struct fw_driver *driver)
{
	turn(driver);
	fw_idleness_expect(&driver->leader.idle, fw_driver_now());
}

void
fw_driver_glance(struct fw_driver *driver)
{
	if (!driver->led && !driver->progress.watching)
		turn(driver);
}

static void
lead(struct fw_driver *driver, bool (*is_ready)(const void *), const void *subject,
     fw_time deadline)
{
	const fw_time stopped_before = fw_embedded_time_stopped(&driver->embedded);
	fw_time now;

	driver->led = true;
	driver->lease = fw_driver_now() + LEASE;
	for (;;) {
		const bool worked = turn(driver);
		const fw_time own_now = fw_embedded_now(&driver->embedded);
		const fw_time stopped = fw_embedded_time_stopped(&driver->embedded);
		const fw_time until =
			deadline == FW_NEVER ? FW_NEVER : deadline + (stopped - stopped_before);

		now = own_now + stopped;
		if (is_ready(subject) || now >= until)
			break;
		pause_between_turns(driver, &driver->leader, worked, now, until);
	}
	driver->led = false;
	driver->lease = now + LEASE;
	if (driver->progress_is_suspended)
		fw_event_raise(driver->progress.event);
	driver->progress_is_suspended = false;
	fw_driver_announce(driver);
}

bool
fw_driver_wait(struct fw_driver *driver, bool (*is_ready)(const void *subject), const void *subject,
	       fw_time deadline)
{
	const struct timespec until = fw_timespec(deadline);
	int late = 0;

	while (driver->led && !late && !is_ready(subject)) {
		driver->followers++;
		late = pthread_cond_timedwait(&driver->changed, &driver->lock, &until);
		driver->followers--;
		unwind_if_failed(driver);
	}
	if (!driver->led && !is_ready(subject))
		lead(driver, is_ready, subject, deadline);
	return is_ready(subject);
}

void
fw_driver_init(struct fw_driver *driver)
{
	pthread_condattr_t attributes;

	pthread_mutex_init(&driver->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&driver->changed, &attributes);
	pthread_condattr_destroy(&attributes);
	/* glibc has this one built in, so it takes no memory and cannot fail. */
	driver->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	driver->advance_at = FW_NEVER;
	driver->leader.event = driver->progress.event = -1;
}

int
fw_driver_open(struct fw_driver *driver, struct fw_error *error)
{
	driver->leader.event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	driver->progress.event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (driver->leader.event < 0 || driver->progress.event < 0)
		return fw_fail(error, "cannot make an eventfd: %s", strerror(errno));
	return 0;
}

int
fw_driver_start_thread(struct fw_driver *driver, struct fw_error *error)
{
	driver->has_thread = fw_thread_start(&driver->thread, "flitway", run_progress_thread,
					     driver, error) == 0;
	return driver->has_thread ? 0 : -1;
}

static void
close_events(struct fw_driver *driver)
{
	fw_close(&driver->leader.event);
	fw_close(&driver->progress.event);
}

void
fw_driver_disown(struct fw_driver *driver)
{
	fw_owner_set(&driver->memory);
	fw_embedded_disown(&driver->embedded);
	fw_owner_set(NULL);
	close_events(driver);
	driver->inherited = true;
}

void
fw_driver_close(struct fw_driver *driver, int (*release)(void *argument), void *argument)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (driver->has_thread) {
		fw_driver_lock(driver);
		driver->stopping = true;
		fw_event_raise(driver->progress.event);
		pthread_mutex_unlock(&driver->lock);
		pthread_join(driver->thread, NULL);
	}
	/* A call would only replace the text of the caller's last failure. */
	if (!driver->failed)
		fw_driver_call(driver, release, argument);
	fw_driver_lock(driver);
	close_events(driver);
	/* With the lock, since this takes others that a fork() must not find held. */
	if (driver->failed)
		fw_owner_release_all(&driver->memory);
	pthread_mutex_unlock(&driver->lock);
	pthread_setcancelstate(cancel_state, NULL);
}

void
fw_driver_free(struct fw_driver *driver)
{
	if (driver->inherited) {
		fw_owner_release_all(&driver->memory);
	} else {
		pthread_cond_destroy(&driver->changed);
		pthread_mutex_destroy(&driver->lock);
	}
	fw_owner_free(&driver->memory);
	freelocale(driver->c_locale);
}
