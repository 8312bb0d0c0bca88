/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Describes what came of a request, as a line of a trace's `output` or of a golden file. Workers
 * use it under their player's lock.
 */
#pragma once

#include "decode/entry.h"
#include "files/writer.h"

struct fw_outcome {
	uint64_t address;
	uint16_t src, dst, length;
	uint8_t command, status;
	uint16_t data_length;
	uint8_t data[FW_BLOCK];
};

/* A golden line. What it leaves out is not compared, but for the status, which is then OK. */
struct fw_expectation {
	uint64_t line; /* 0 if the file has ended */
	uint64_t keys; /* bit n: key n is given */
	struct fw_outcome outcome;
};

/* `data` is the response's beats. */
void fw_outcome_set(struct fw_outcome *outcome, const struct fw_entry *request, uint8_t status,
		    const uint8_t *data, unsigned int beats);

void fw_outcome_write(const struct fw_outcome *outcome, struct fw_writer *output);

/* Returns 1, or 0 at the end, or -1. */
int fw_expectation_read(struct fw_lines *lines, struct fw_expectation *expectation);

/* Fails unless the outcome is as expected, and says how it differs. */
int fw_expectation_check(const struct fw_expectation *expectation, const struct fw_outcome *got,
			 struct fw_error *difference);
