/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The baseline for forwarding, made of library calls alone. It runs on each of the benchmark's
 * threads.
 */
#include <stdlib.h>
#include <string.h>

#include <isa-l/crc.h>

#include "base/alloc.h"
#include "base/random.h"
#include "forward.h"
#include "ualink/dl/flit.h"

/* The floor's input, a queue that it does not use, and its output make 1 MiB. */
#define FLOOR_FLITS ((1 << 20) / 3 / FW_FLIT)
#define FLOOR_BODY (FW_FLIT - sizeof(uint32_t))

/* Through a pointer, so that it is the C library's and not the compiler's "rep movs". */
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

static void
seal(uint8_t *flit)
{
	fw_store32(flit + FLOOR_BODY, crc32_gzip_refl(0, flit, FLOOR_BODY));
}

int
forward_measure_floor(const struct bench *bench, const void *context FW_UNUSED, double *gbps,
		      struct fw_error *error)
{
	uint8_t(*in)[FW_FLIT] = fw_calloc(2 * FLOOR_FLITS, FW_FLIT),
	(*out)[FW_FLIT] = in + FLOOR_FLITS;
	struct fw_random random = {1};
	uint64_t flits = 0, damaged = 0;
	fw_time start, elapsed;

	for (size_t flit = 0; flit < FLOOR_FLITS; flit++) {
		for (size_t at = 0; at < FW_FLIT; at += sizeof(uint64_t))
			fw_store64(in[flit] + at, fw_random_next(&random));
		seal(in[flit]);
	}
	start = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID);
	do {
		for (size_t flit = 0; flit < FLOOR_FLITS; flit++) {
			damaged += crc32_gzip_refl(0, in[flit], FLOOR_BODY) !=
				   fw_load32(in[flit] + FLOOR_BODY);
			copy(out[flit], in[flit], FLOOR_BODY);
			seal(out[flit]);
		}
		flits += FLOOR_FLITS;
	} while ((elapsed = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID) - start) < bench->duration / 2);
	damaged += memcmp(in, out, FLOOR_FLITS * FW_FLIT) != 0;
	free(in);
	*gbps = (double)flits * FW_FLIT * 8 / (double)elapsed;
	return damaged == 0 ? 0 : fw_fail(error, "the floor damaged a flit");
}
