/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Gives tests and `bench fec` Phil Karn's libfec to compare with, on the caller's thread. It is
 * loaded on demand, so flitway needs it neither to build nor to run.
 */
#pragma once

#include "base/error.h"
#include "fec/fec.h"

struct fw_libfec {
	void *library, *code;
	void (*encode)(void *code, unsigned int *message, unsigned int *parity);
	int (*decode)(void *code, unsigned int *symbols, int *erasures, int erasure_count);
	void (*free_code)(void *code);
};

int fw_libfec_open(struct fw_libfec *libfec, struct fw_error *error);
void fw_libfec_close(struct fw_libfec *libfec);

/* A word as libfec takes it. */
void fw_libfec_unpack(const uint8_t *word, unsigned int symbols[FW_FEC_SYMBOLS]);

/* Fills in the parity. */
static inline void
fw_libfec_encode(const struct fw_libfec *libfec, unsigned int symbols[FW_FEC_SYMBOLS])
{
	libfec->encode(libfec->code, symbols, symbols + FW_FEC_SYMBOLS - FW_FEC_PARITY_SYMBOLS);
}

/* The number of symbols that it corrected, or less than zero. */
static inline int
fw_libfec_correct(const struct fw_libfec *libfec, unsigned int symbols[FW_FEC_SYMBOLS])
{
	return libfec->decode(libfec->code, symbols, NULL, 0);
}
