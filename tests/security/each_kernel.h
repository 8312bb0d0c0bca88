/* SPDX-License-Identifier: Apache-2.0 */
/* Repeats a check for each instruction set that this CPU has, on the test's thread. */
#pragma once

#include "base/testing.h"
#include "security/gcm.h"

static inline void
for_each_kernel(void (*check)(const struct fw_gcm_kernel *kernel))
{
	const struct fw_gcm_kernel *const *kernels = fw_gcm_kernels();

	assert_non_null(kernels[0]);
	for (; *kernels != NULL; kernels++)
		check(*kernels);
}
