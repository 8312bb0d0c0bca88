/* SPDX-License-Identifier: Apache-2.0 */
/* Samples as CSV. A pod's names are letters, digits and hyphens, so no field needs quotes. */
#pragma once

#include "report/sampler.h"

struct fw_csv;

/* Takes `descriptor` over. `pod` need not outlive the call. */
struct fw_csv *fw_csv_create(int descriptor, const struct fw_pod *pod, fw_time interval);

/* Returns -1 with errno set if not all was written. The file then ends with a whole row. */
int fw_csv_write(struct fw_csv *csv, const struct fw_sample *samples, size_t count);

/* Returns as close() does. NULL is allowed. */
int fw_csv_close(struct fw_csv *csv);
