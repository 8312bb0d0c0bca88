/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Polls the embedded runtime, on a caller's thread or on the progress thread. The fork handlers run
 * on whichever thread calls fork().
 */
#include "client/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <xmmintrin.h>

#include "base/fatal.h"
#include "base/system.h"
#include "client/client.h"

/* After a caller has led, the progress thread expects the next one for this long. */
#define LEASE FW_MS
/* While calls keep coming it looks less often, since each look takes the CPU from a caller. */
#define LONGEST_STANDBY (4 * FW_MS)
/* A caller that polls has other things to poll too. */
#define LONGEST_POLL (50 * FW_US)
/* A debugger may keep a new child from running. */
#define LONGEST_FORK_MS 1000

static struct {
	pthread_mutex_t lock;
	LIST_HEAD(, fw_driver) drivers;
	int pipe[2]; /* during a fork: the child closes it when it has closed the rest */
	int install_error;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void
lock_driver(struct fw_driver *driver)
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
	lock_driver(driver);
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
	lock_driver(driver);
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

struct setting {
	uint64_t *place, value;
};

static int
store(void *argument)
{
	const struct setting *setting = argument;

	*setting->place = setting->value;
	return FLITWAY_OK;
}

int
fw_driver_set(struct fw_driver *driver, uint64_t *place, uint64_t value)
{
	return fw_driver_call(driver, store, &(struct setting){place, value});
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
pause_between_turns(struct fw_driver *driver, struct fw_sleeper *sleeper, bool worked, fw_time now,
		    fw_time deadline)
{
	fw_time due, timeout;

	if (worked) {
		fw_idleness_note_work(&sleeper->idle, now);
		share_lock(driver);
		return;
	}
	due = fw_earlier(fw_embedded_due(&driver->embedded, driver->advance_at), deadline);
	timeout = due > now ? due - now : 0;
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

void
fw_driver_poll(struct fw_driver *driver, bool (*is_ready)(const void *subject), const void *subject)
{
	const fw_time now = fw_driver_now();

	driver->lease = now + LEASE;
	while (!driver->led && !is_ready(subject) && turn(driver) &&
	       fw_driver_now() < now + LONGEST_POLL)
		continue;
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
	       fw_time timeout)
{
	const fw_time deadline = timeout == FW_NEVER ? FW_NEVER : fw_driver_now() + timeout;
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

static void
close_events(struct fw_driver *driver)
{
	fw_close(&driver->leader.event);
	fw_close(&driver->progress.event);
}

/* With every lock held, no thread is half way through opening or closing anything. */
static void
before_fork(void)
{
	struct fw_driver *driver;

	pthread_mutex_lock(&process.lock);
	LIST_FOREACH(driver, &process.drivers, in_process)
		lock_driver(driver);
	if (LIST_EMPTY(&process.drivers) || pipe2(process.pipe, O_CLOEXEC) < 0)
		process.pipe[0] = process.pipe[1] = -1;
}

/* It waits for the child, or a name that the parent gives up at once could still be taken. */
static void
in_parent(void)
{
	struct pollfd closed = {.fd = process.pipe[0]};
	const int cause = errno;
	struct fw_driver *driver;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	LIST_FOREACH(driver, &process.drivers, in_process)
		pthread_mutex_unlock(&driver->lock);
	fw_close(&process.pipe[1]);
	while (closed.fd >= 0 && poll(&closed, 1, LONGEST_FORK_MS) < 0 && errno == EINTR)
		continue;
	fw_close(&process.pipe[0]);
	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(cancel_state, NULL);
	errno = cause;
}

/* Its descriptors would hide the parent's death from the peers, and keep the accelerator's name. */
static void
in_child(void)
{
	struct fw_driver *driver;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	LIST_FOREACH(driver, &process.drivers, in_process) {
		fw_owner_set(&driver->memory);
		fw_embedded_disown(&driver->embedded);
		fw_owner_set(NULL);
		close_events(driver);
		driver->inherited = true;
	}
	LIST_INIT(&process.drivers);
	fw_close(&process.pipe[0]);
	fw_close(&process.pipe[1]);
	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static __attribute__((constructor)) void
install(void)
{
	process.install_error = pthread_atfork(before_fork, in_parent, in_child);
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
	pthread_mutex_lock(&process.lock);
	LIST_INSERT_HEAD(&process.drivers, driver, in_process);
	pthread_mutex_unlock(&process.lock);
}

int
fw_driver_open(struct fw_driver *driver, struct fw_error *error)
{
	if (process.install_error != 0)
		return fw_fail(error, "cannot prepare for fork(): %s",
			       strerror(process.install_error));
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
shut_down(struct fw_driver *driver, int (*release)(void *argument), void *argument)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (driver->has_thread) {
		lock_driver(driver);
		driver->stopping = true;
		fw_event_raise(driver->progress.event);
		pthread_mutex_unlock(&driver->lock);
		pthread_join(driver->thread, NULL);
	}
	/* A call would only replace the text of the caller's last failure. */
	if (!driver->failed)
		fw_driver_call(driver, release, argument);
	lock_driver(driver);
	close_events(driver);
	/* With the lock, since this takes others that a fork() must not find held. */
	if (driver->failed)
		fw_owner_release_all(&driver->memory);
	pthread_mutex_unlock(&driver->lock);
	pthread_setcancelstate(cancel_state, NULL);
}

void
fw_driver_close(struct fw_driver *driver, int (*release)(void *argument), void *argument)
{
	if (driver->inherited) {
		fw_owner_release_all(&driver->memory);
	} else {
		shut_down(driver, release, argument);
		pthread_mutex_lock(&process.lock);
		LIST_REMOVE(driver, in_process);
		pthread_mutex_unlock(&process.lock);
		pthread_cond_destroy(&driver->changed);
		pthread_mutex_destroy(&driver->lock);
	}
	fw_owner_free(&driver->memory);
	freelocale(driver->c_locale);
}
