/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A capture for benchmarks to read: gpu0 reads from and writes to gpu1, gpu2 and gpu3. For the main
 * thread.
 */
#pragma once

#include "base/error.h"

/* The file has no name of its own, so nothing is left behind however the program ends. */
struct bench_capture {
	char *path;
	int descriptor;
	double megabytes;
};

/* A round is about 16 kB. `capture` is zeroed; free it even if this fails. */
int bench_capture_make(struct bench_capture *capture, uint64_t rounds, struct fw_error *error);
void bench_capture_free(struct bench_capture *capture);
