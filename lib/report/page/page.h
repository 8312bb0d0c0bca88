/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run as one HTML page: static SVG and a style sheet, with no script and no other file. For the
 * control thread, after the run.
 */
#pragma once

#include "report/history.h"
#include "report/report.h"

/* After fw_history_end(). The caller checks `out` for errors. */
void fw_page_write(const struct fw_results *results, const struct fw_history *history, FILE *out);
