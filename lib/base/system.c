/* SPDX-License-Identifier: Apache-2.0 */
/* Descriptors, signal masks and threads, for any thread. */
#include "base/system.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

void
fw_close(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}

void
fw_event_raise(int descriptor)
{
	/* It fails only if the counter is full, and then it is readable already. */
	eventfd_write(descriptor, 1);
}

int
fw_check_file_size(size_t bytes, struct fw_error *error)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur >= bytes)
		return 0;
	return fw_fail(error, "shared memory needs a file of %zu KiB; raise `ulimit -f`",
		       (bytes + 1023) / 1024);
}

sigset_t
fw_signals_block(void)
{
	static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
	sigset_t blocked, before;

	sigfillset(&blocked);
	for (size_t i = 0; i < FW_COUNT(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	return before;
}

void
fw_signals_restore(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

int
fw_thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument,
		struct fw_error *error)
{
	const sigset_t signals = fw_signals_block();
	const int cause = pthread_create(thread, NULL, run, argument);

	fw_signals_restore(&signals);
	if (cause != 0)
		return fw_fail(error, "cannot start a thread: %s", strerror(cause));
	pthread_setname_np(*thread, name);
	return 0;
}
