/* SPDX-License-Identifier: Apache-2.0 */
/* Samples as CSV, on the thread that collects them. A pod's names are letters, digits and hyphens,
 * so no field needs quotes. */
#pragma once

#include "files/writer.h"
#include "report/sampler.h"

void fw_csv_write_heading(struct fw_writer *file);
void fw_csv_write_row(struct fw_writer *file, const struct fw_pod *pod, fw_time interval,
		      const struct fw_sample *sample);
