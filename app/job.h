/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What `run`, `sim` and `check` share: the pod that their options describe, and a run's ending. For
 * the main thread.
 */
#pragma once

#include "command.h"
#include "config/config.h"
#include "report/telemetry.h"

struct job {
	struct fw_pod *pod;
	bool *local;	/* by node, or NULL for all */
	bool *captured; /* by link, or NULL for all */
	/* Complete for `sim`. `run` adds `entropy` and `capture_origin`. */
	struct fw_runtime_options options;
	const char *dump_directory;
	struct fw_telemetry_options sampling;
	struct fw_telemetry *telemetry; /* or NULL */
	bool json;
};

/* Of `run` and `sim`. */
extern const struct command_option job_options[];

/* Loads the pod, with --set and --node. Call job_free() whatever it returns. */
int job_load(struct job *job, const struct arguments *arguments, enum fw_mode mode,
	     struct fw_error *error);

/* job_load(), and then the options of a run, including --serve and --wait if they are given. */
int job_prepare(struct job *job, const struct arguments *arguments, enum fw_mode mode,
		struct fw_error *error);

/* The runtime, with telemetry if that is asked for. The caller destroys it. */
struct fw_runtime *job_create_runtime(struct job *job, struct fw_error *error);

/* Writes the files and prints the report of a concluded runtime. */
enum exit_status job_finish(const struct job *job, struct fw_runtime *runtime);

void job_free(struct job *job);
