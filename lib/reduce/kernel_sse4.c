/* SPDX-License-Identifier: Apache-2.0 */
/* The vector kernel for CPUs without AVX2, which runs on the caller's thread. */
#define KERNEL_NAME fw_kernel_sse4
#define KERNEL_TARGET "sse4.2"
#define VECTOR_BYTES 16

#define WIDEN_BYTES(from) __builtin_convertvector(*(const stored_byte_vector *)(from), half_vector)
#define WIDEN_HALVES(halves) __builtin_convertvector(halves, vector)

#include "reduce/kernel_template.h"
