/* SPDX-License-Identifier: Apache-2.0 */
#include "report/text.h"

#include <stdlib.h>

#include "base/alloc.h"

#define DELETE 0x7f
/* In UTF-8, the controls U+0080 to U+009F are this byte and one below C1_END. */
#define C1_LEAD 0xc2
#define C1_END 0xa0

json_t *
fw_json_text(const char *text)
{
	json_t *json = json_string(text);
	char *plain;

	if (json != NULL)
		return json;
	plain = fw_format("%s", text);
	for (size_t at = 0; plain[at] != '\0'; at++) {
		if ((uint8_t)plain[at] > DELETE)
			plain[at] = '?';
	}
	json = json_string(plain);
	free(plain);
	return json;
}

void
fw_json_set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

char *
fw_text_defuse(char *text)
{
	for (uint8_t *byte = (uint8_t *)text; *byte != '\0'; byte++) {
		if (*byte == C1_LEAD && byte[1] > DELETE && byte[1] < C1_END)
			byte[0] = byte[1] = '?';
		else if ((*byte < ' ' && *byte != '\n') || *byte == DELETE)
			*byte = '?';
	}
	return text;
}
