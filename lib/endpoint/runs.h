/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Sources send bulk reads and writes as runs, on the accelerator's worker. A run goes only on a
 * connection that is in good order. At other times its source sends single requests.
 */
#pragma once

#include "endpoint/accelerator.h"

/* Reads or writes of whole beats, at evenly spaced addresses. */
struct fw_run_request {
	uint16_t dst;
	uint8_t vc;
	uint8_t command;  /* FW_READ or FW_WRITE_FULL */
	uint64_t address; /* of the first; a multiple of `stride` */
	uint32_t length;  /* of each */
	uint32_t stride;  /* 64, 128 or 256, and not below `length` */
	uint64_t count;	  /* as many as are wanted, and then as many as may go */

	uint8_t *data; /* where the source puts the data of writes, without gaps */
	uint16_t port;
	enum fw_follows follows;
};

/*
 * Returns FW_ROOM if some of the requests can go now. The caller fills in their data and submits
 * them, before any other call.
 */
enum fw_room fw_accelerator_begin_run(struct fw_accelerator *accelerator,
				      struct fw_run_request *request);

/* The source has `complete_run`. Each of the requests has the cookie. */
void fw_accelerator_submit_run(struct fw_accelerator *accelerator, struct fw_source *source,
			       const struct fw_run_request *request, uint64_t cookie);
