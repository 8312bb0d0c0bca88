/* SPDX-License-Identifier: Apache-2.0 */
/* Text from outside, such as a file's name, on its way into JSON or to a terminal. */
#pragma once

#include <jansson.h>

#include "base/common.h"

/* Never NULL: if the text is not UTF-8, its bytes above 0x7f become '?'. */
json_t *fw_json_text(const char *text);

void fw_json_set_count(json_t *object, const char *key, uint64_t count);

/* Makes '?' of control characters, but for the ends of lines. Returns `text`. */
char *fw_text_defuse(char *text);
