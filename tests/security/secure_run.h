/* SPDX-License-Identifier: Apache-2.0 */
/* A simulated pod whose four accelerators share a key. */
#pragma once

#include "decode/decoder.h"
#include "endpoint/accelerator.h"
#include "sim/run.h"

#define SWITCH_NODE 4

extern const uint8_t test_key[32];
const char *test_key_file(void);

/* With these further settings. */
struct run *secure_run_start(uint64_t seed, const char *settings);

/* Stops it. Every transaction must have been carried out once, with the right data. */
void secure_run_end(struct run *run);

/* A decoder, to be destroyed, that is fed all frames of a link. One at a time. */
struct fw_decoder *overhear(struct run *run, uint32_t link, struct fw_decoder_sink *sink);

struct fw_accelerator *accelerator_of(const struct run *run, uint32_t node);
