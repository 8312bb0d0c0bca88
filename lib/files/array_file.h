/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Reads and writes a rank's buffer as raw little-endian elements or as NumPy's .npy, on the
 * caller's thread. Errors name the file.
 */
#pragma once

#include "base/error.h"
#include "reduce/types.h"

#define FW_MAX_DIMENSIONS 64 /* as in NumPy */

struct fw_shape {
	unsigned int dimensions; /* 0 for a single value */
	uint64_t sizes[FW_MAX_DIMENSIONS];
};

struct fw_array_info {
	enum fw_dtype dtype;
	bool names_dtype; /* false if `dtype` came from the caller or is the default */
	bool is_npy;
	uint64_t count;
	struct fw_shape shape; /* a raw file has one dimension */
};

/*
 * Checks a file without loading it; a .npy is known by its magic. `dtype` is what the user
 * stated, and a file that names another is an error. With FW_DTYPES for "not stated", a raw file
 * is fp32, and a .npy of untyped elements (bf16, fp8) is an error.
 */
int fw_array_probe(const char *path, enum fw_dtype dtype, struct fw_array_info *info,
		   struct fw_error *error);

/* Reads a file of exactly `count` elements, which arrive little-endian and in C order. */
int fw_array_read(const char *path, enum fw_dtype dtype, void *elements, uint64_t count,
		  struct fw_error *error);

/*
 * Writes a .npy if the path ends so, and raw elements otherwise. `shape` is kept if it holds
 * `count` elements; else, or if it is NULL, the array is flat. Folders are made, and an old file
 * is replaced only by a complete new one.
 */
int fw_array_write(const char *path, enum fw_dtype dtype, const void *elements, uint64_t count,
		   const struct fw_shape *shape, struct fw_error *error);

bool fw_shape_equal(const struct fw_shape *a, const struct fw_shape *b);

/* As NumPy prints it, such as "(2, 3)". The caller frees it. */
char *fw_shape_text(const struct fw_shape *shape);
