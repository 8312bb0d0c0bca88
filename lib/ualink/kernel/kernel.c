/* SPDX-License-Identifier: Apache-2.0 */
/* Chooses the kernel, at start-up on the main thread. */
#include "ualink/kernel/kernel.h"

#include "ualink/kernel/tables.h"

const struct fw_link_kernel *fw_link_kernel;

bool
fw_link_kernel_use(enum fw_link_kernel_kind method)
{
	static const struct fw_link_kernel *const kernels[] = {
		&fw_link_kernel_plain, &fw_link_kernel_avx2, &fw_link_kernel_vpclmul,
		&fw_link_kernel_avx512};
	const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
			      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
	const bool has_vpclmul = has_avx2 && __builtin_cpu_supports("vpclmulqdq");
	const bool available[] = {true, has_avx2, has_vpclmul,
				  has_vpclmul && __builtin_cpu_supports("avx512vl")};

	if (available[method])
		fw_link_kernel = kernels[method];
	return available[method];
}

__attribute__((constructor)) static void
set_up(void)
{
	fw_link_kernel_make_tables();
	__builtin_cpu_init();
	for (unsigned int method = 0; method < FW_LINK_KERNELS; method++)
		fw_link_kernel_use(method);
}
