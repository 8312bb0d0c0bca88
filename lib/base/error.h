/* SPDX-License-Identifier: Apache-2.0 */
/* On any thread, a function that can fail returns -1 or NULL and fills in an fw_error. */
#pragma once

#include "base/common.h"

struct fw_error {
	char text[1024];
};

/* Sets the text, and returns -1. */
int fw_fail(struct fw_error *error, const char *format, ...) FW_PRINTF(2, 3);

/* Puts "context: " before the text, and returns -1. */
int fw_fail_within(struct fw_error *error, const char *format, ...) FW_PRINTF(2, 3);

/* Adds to the end of the text, as far as there is room. */
void fw_error_append(struct fw_error *error, const char *format, ...) FW_PRINTF(2, 3);
