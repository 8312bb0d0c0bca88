/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the kernel's clocks, on any thread. Protocol code is handed the time instead. */
#pragma once

#include <time.h>

#include "base/common.h"

static inline fw_time
fw_kernel_time(clockid_t which)
{
	struct timespec now;

	clock_gettime(which, &now);
	return now.tv_sec * FW_SECOND + now.tv_nsec;
}

static inline struct timespec
fw_timespec(fw_time time)
{
	return (struct timespec){(time_t)(time / FW_SECOND), (long)(time % FW_SECOND)};
}
