/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A value of a pod file with its key path, on the caller's thread. Each reader returns 0, or -1
 * with an error that gives the place. It leaves its result alone if the field is absent or null.
 */
#pragma once

#include "config/document.h"
#include "config/keys.h"
#include "config/names.h"

struct fw_field {
	struct fw_document *document;
	json_t *json; /* NULL if absent */
	char path[FW_MAX_PATH];
};

struct fw_field fw_member(struct fw_field object, const char *key);
bool fw_has(struct fw_field object, const char *key);

/* Where one value may stand for a list of one, these two treat it so. */
size_t fw_item_count(struct fw_field field);
struct fw_field fw_item(struct fw_field field, size_t index);

/* These fail with the field's place: before a new message, or before the one in the error. */
int fw_refuse(struct fw_field field, const char *format, ...) FW_PRINTF(2, 3);
int fw_blame(struct fw_field field);

int fw_expect_object(struct fw_field field);
int fw_expect_list(struct fw_field field, size_t least, size_t most);
int fw_expect_items(struct fw_field field, size_t most); /* one value, or a list of some */

/* Fails with the nearest of `words`, and lists them all. */
int fw_refuse_word(struct fw_field field, const char *noun, const char *const *words,
		   const char *word);

/* A number, a flag or a choice, as its row in the table of keys says. */
int fw_read_number(struct fw_field field, const struct fw_pod_key *key, uint64_t *number);

int fw_read_count(struct fw_field field, uint64_t least, uint64_t most, uint64_t *count);
int fw_read_chance(struct fw_field field, double *chance);

/* Never empty. The text belongs to the document. */
int fw_read_text(struct fw_field field, const char **text);

int fw_read_name(struct fw_field field, char name[FW_MAX_NAME + 1]);

/* A host list, or a list of them. The caller frees `names`, also after a failure. */
int fw_read_names(struct fw_field field, uint32_t limit, struct fw_names *names);
