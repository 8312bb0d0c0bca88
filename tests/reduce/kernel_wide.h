/* SPDX-License-Identifier: Apache-2.0 */
/* The kernel with 64-byte vectors, built so that it runs on a CPU without AVX-512. */
#pragma once

#include "reduce/kernel.h"

/* The logic of the AVX-512 kernel, in instructions that an AVX2 machine can run. */
extern const struct fw_kernel kernel_wide;
