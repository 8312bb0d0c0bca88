/* SPDX-License-Identifier: Apache-2.0 */
/* A buffered file being written. It remembers its first error, and reports it when it is closed. */
#pragma once

#include "base/error.h"

#define FW_OUTPUT_BUFFER 131072

/* For one thread at a time. */
struct fw_output {
	char *path;
	int descriptor;
	int failure; /* an errno value */
	size_t used;
	char buffer[FW_OUTPUT_BUFFER];
};

/*
 * An old file is replaced by a new one of its mode, so two processes that name one path never
 * interleave. Links, devices and FIFOs are just opened. Folders are made. "-" is standard output.
 */
struct fw_output *fw_output_open(const char *path, struct fw_error *error);

/* Takes an open descriptor over. */
struct fw_output *fw_output_adopt(int descriptor, const char *name);

void fw_output_write(struct fw_output *output, const void *bytes, size_t length);
void fw_output_flush(struct fw_output *output);

/* Reports the first write that has failed so far. */
int fw_output_check(const struct fw_output *output, struct fw_error *error);

/* Frees the output, also when it fails. */
int fw_output_close(struct fw_output *output, struct fw_error *error);
