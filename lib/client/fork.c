/* SPDX-License-Identifier: Apache-2.0 */
/* The fork handlers, which run on whichever thread calls fork(). */
#include "client/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

/* A debugger may keep a new child from running. */
#define LONGEST_WAIT_MS 1000

static struct {
	pthread_mutex_t lock;
	LIST_HEAD(, fw_driver) drivers;
	int pipe[2]; /* during a fork: the child closes it when it has closed the rest */
	int install_error;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* With every lock held, no thread is half way through opening or closing anything. */
static void
before_fork(void)
{
	struct fw_driver *driver;

	pthread_mutex_lock(&process.lock);
	LIST_FOREACH(driver, &process.drivers, in_process)
		fw_driver_lock(driver);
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
	while (closed.fd >= 0 && poll(&closed, 1, LONGEST_WAIT_MS) < 0 && errno == EINTR)
		continue;
	fw_close(&process.pipe[0]);
	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(cancel_state, NULL);
	errno = cause;
}

static void
in_child(void)
{
	struct fw_driver *driver;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	LIST_FOREACH(driver, &process.drivers, in_process)
		fw_driver_disown(driver);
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

int
fw_fork_check(struct fw_error *error)
{
	if (process.install_error == 0)
		return 0;
	return fw_fail(error, "cannot prepare for fork(): %s", strerror(process.install_error));
}

void
fw_fork_register(struct fw_driver *driver)
{
	pthread_mutex_lock(&process.lock);
	LIST_INSERT_HEAD(&process.drivers, driver, in_process);
	pthread_mutex_unlock(&process.lock);
}

void
fw_fork_unregister(struct fw_driver *driver)
{
	pthread_mutex_lock(&process.lock);
	LIST_REMOVE(driver, in_process);
	pthread_mutex_unlock(&process.lock);
}
