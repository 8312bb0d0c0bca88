/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Prometheus's text format. Each name in a list of counters is a metric, with no more said here.
 * For a management thread.
 */
#pragma once

#include <stdio.h>

#include "mgmt/view.h"

#define FW_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void fw_metrics_print(const struct fw_view *view, FILE *out);

/* As a label's value, with its quotes. */
void fw_metrics_print_label(const char *text, FILE *out);
