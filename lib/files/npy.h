/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Describes the header of a .npy file, as numpy.lib.format defines it. It is private to this
 * library, does no I/O, and is for any thread.
 */
#pragma once

#include "files/array_file.h"

#define FW_NPY_MAX_HEADER (1 << 20)

struct fw_npy_header {
	enum fw_dtype dtype; /* FW_DTYPES for untyped elements */
	size_t element_size;
	bool big_endian;
	bool fortran_order;
	struct fw_shape shape;
	uint64_t count; /* its product with `element_size` fits an int64_t */
	size_t length;	/* from the start of the file to the first element */
};

bool fw_npy_has_magic(const uint8_t *bytes, size_t length);

/* `bytes` are the whole file, or at least its first FW_NPY_MAX_HEADER. */
int fw_npy_parse(const uint8_t *bytes, size_t length, struct fw_npy_header *header,
		 struct fw_error *error);

/* A header for little-endian elements in C order. The caller frees it. */
char *fw_npy_format(enum fw_dtype dtype, const struct fw_shape *shape, size_t *length);

/* The number of elements, or UINT64_MAX for that many or more. */
uint64_t fw_shape_count(const struct fw_shape *shape);

/* NumPy has no name for bf16 and fp8, and keeps them as untyped bytes. */
static inline bool
fw_npy_is_untyped(enum fw_dtype dtype)
{
	return dtype == FW_BF16 || dtype == FW_FP8E4M3 || dtype == FW_FP8E5M2;
}
