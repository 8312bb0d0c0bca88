/* SPDX-License-Identifier: Apache-2.0 */
/* Replaces bytes that JSON or a terminal would not take as text, on any thread. */
#include "report/text.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define LONGEST_CHARACTER 4
#define DELETE 0x7f
/* In UTF-8, the controls U+0080 to U+009F are this byte and one below C1_END. */
#define C1_LEAD 0xc2
#define C1_END 0xa0

/* The length of the UTF-8 character at `text`, as jansson sees it, or 0 if there is none. */
static size_t
character_length(const char *text)
{
	for (size_t length = 1; length <= strnlen(text, LONGEST_CHARACTER); length++) {
		json_t *character = json_stringn(text, length);

		json_decref(character);
		if (character != NULL)
			return length;
	}
	return 0;
}

json_t *
fw_json_text(const char *text)
{
	json_t *json = json_string(text);
	char *repaired;

	if (json != NULL || text == NULL)
		return json;
	repaired = fw_format("%s", text);
	for (char *at = repaired; *at != '\0'; at += character_length(at)) {
		if (character_length(at) == 0)
			*at = '?';
	}
	json = json_string(repaired);
	free(repaired);
	return json;
}

void
fw_json_set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

char *
fw_text_sanitize(char *text)
{
	for (uint8_t *byte = (uint8_t *)text; *byte != '\0'; byte++) {
		if (*byte == C1_LEAD && byte[1] > DELETE && byte[1] < C1_END)
			byte[0] = byte[1] = '?';
		else if ((*byte < ' ' && *byte != '\n') || *byte == DELETE)
			*byte = '?';
	}
	return text;
}
