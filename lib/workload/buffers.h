/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Where a rank of a collective workload keeps its data, and the files that it comes from. The
 * control thread sets them up, and the rank's worker uses them.
 */
#pragma once

#include "endpoint/memory.h"
#include "files/array_file.h"
#include "workload/scenario.h"

struct fw_layout {
	bool in_memory; /* of each member, from the workload's `address`; else in buffers apart */
	bool in_place;
};

struct fw_buffers {
	uint8_t *input, *output; /* NULL where the rank has none, and then its size is zero */
	uint64_t input_bytes, output_bytes;
	uint8_t *original; /* what the input file holds, if there is one */
	uint8_t *result;   /* for the output file, if there is one: memory may be used again */
	struct fw_shape shape;
	uint8_t *space;
	uint64_t space_bytes;
};

/* The bytes that a rank's input and output take together. */
uint64_t fw_buffers_footprint(const struct fw_pod_workload *workload, bool in_place);

struct fw_layout fw_layout_choose(const struct fw_pod *pod, uint32_t index);

/* Reads the input file, and makes the output file's folder. Free it also after a failure. */
int fw_buffers_init(struct fw_buffers *buffers, const struct fw_pod_workload *workload,
		    struct fw_layout layout, uint32_t rank, struct fw_memory *memory,
		    struct fw_error *error);
void fw_buffers_free(struct fw_buffers *buffers);

/* Writes `result` to the output file. */
int fw_buffers_save(const struct fw_buffers *buffers, const struct fw_pod_workload *workload,
		    uint32_t rank, struct fw_error *error);
