/* SPDX-License-Identifier: Apache-2.0 */
/* Makes text from outside, such as a file's name, safe for JSON or a terminal. For any thread. */
#pragma once

#include <jansson.h>

#include "base/common.h"

/* Each byte that is no part of a UTF-8 character becomes '?'. NULL gives NULL. */
json_t *fw_json_text(const char *text);

void fw_json_set_count(json_t *object, const char *key, uint64_t count);

/* Makes '?' of control characters, but for the ends of lines. Returns `text`. */
char *fw_text_sanitize(char *text);
