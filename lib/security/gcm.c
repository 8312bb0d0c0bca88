/* SPDX-License-Identifier: Apache-2.0 */
/* Chooses the AES-GCM kernels for this CPU, on any thread. */
#include "security/gcm.h"

#include <cpuid.h>
#include <stdatomic.h>

/* A CPU that can run one of these can run those after it. */
static const struct fw_gcm_kernel *const kernels[] = {&fw_gcm_avx512, &fw_gcm_avx2, &fw_gcm_sse4,
						      NULL};

static unsigned int
first_supported(void)
{
	unsigned int eax, ebx, ecx, edx;

	__builtin_cpu_init();
	if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul"))
		return 3;
	/* Clang's builtin does not know VAES. */
	if (!__builtin_cpu_supports("avx2") || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
	    !(ecx & bit_VAES) || !(ecx & bit_VPCLMULQDQ))
		return 2;
	return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") ? 0 : 1;
}

const struct fw_gcm_kernel *const *
fw_gcm_kernels(void)
{
	/* Threads that race here store the same value. */
	static const struct fw_gcm_kernel *const *_Atomic known;
	const struct fw_gcm_kernel *const *supported =
		atomic_load_explicit(&known, memory_order_relaxed);

	if (fw_unlikely(supported == NULL)) {
		supported = kernels + first_supported();
		atomic_store_explicit(&known, supported, memory_order_relaxed);
	}
	return supported;
}

int
fw_gcm_check(struct fw_error *error)
{
	if (fw_gcm_kernels()[0] == NULL)
		return fw_fail(error, "encryption needs a CPU with AES-NI and PCLMULQDQ");
	return 0;
}
