/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Other processes, for benchmarks that measure one or need a peer. They die with this one. For the
 * main thread.
 */
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

/* As the first word: this program. */
#define CHILD_FLITWAY "/proc/self/exe"

struct child_request {
	const char *const *words; /* ends with NULL */
	const char *input;	  /* the text of its standard input; NULL leaves that open */
	const char *setting;	  /* NAME=VALUE, added to its environment; or NULL */
	const cpu_set_t *cpus;	  /* or NULL */
	bool talks;		  /* child_read() gives its output, which is otherwise dropped */
	bool weighed;		  /* child_run() finds its `peak_bytes` */
	bool cleans_up;		  /* it is ended by SIGTERM, and not by SIGKILL */
};

/* All zero is one that is not running. */
struct child {
	pid_t id;
	int input, output, errors;
	const char *name;
	int last_signal;
	struct rusage usage; /* once it has ended */
	uint64_t peak_bytes; /* resident */
};

/* After a failure, errno is ENOENT if there is no such program. */
int child_start(struct child *child, const struct child_request *request, struct fw_error *error);

/* Writes to the standard input of one that was given no `input`. */
int child_write(struct child *child, const void *bytes, size_t size, struct fw_error *error);

/* Waits for `size` bytes of its output. */
int child_read(struct child *child, void *bytes, size_t size, fw_time timeout,
	       struct fw_error *error);

/* Fails, with its last words, if it has ended. */
int child_check(struct child *child, struct fw_error *error);

/* Starts one and waits for its end. Fails, with its last words, unless that is a success. */
int child_run(struct child *child, const struct child_request *request, struct fw_error *error);

/* Waits for its end. Even after a success, `ending` says how it ended. */
int child_finish(struct child *child, struct fw_error *ending);

void child_kill(struct child *child);

/* Whether a program can be started, given an option that makes it end at once. */
bool child_exists(const char *program, const char *option);

/* Its user and system time, once it has ended. */
double child_seconds(const struct child *child);
