/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A pod file while it is loaded, and its values with their key paths, on the caller's thread.
 *
 * Loading ends at the first mistake: whatever refuses a value does not return, but jumps to
 * `on_refusal` with an error that gives the place. So the loader keeps no allocation of its own
 * across a call that can refuse. What the readers return belongs to the document or to the pod.
 */
#pragma once

#include <setjmp.h>

#include "base/syntax.h"
#include "base/units.h"
#include "config/config.h"
#include "config/keys.h"
#include "config/names.h"

struct fw_document {
	struct fw_pod *pod; /* as far as it has been loaded */
	const struct fw_config_options *options;
	struct fw_error *error;
	jmp_buf on_refusal;

	char *text; /* cleaned */
	json_t *root;
	json_t *substitutes;   /* a list of all that fw_substitute() has taken */
	json_t *node_indexes;  /* by name */
	uint64_t references;   /* to nodes so far, with ranges expanded */
	struct fw_names names; /* the host list that was read last */
	struct fw_text digits; /* the integer that was read last */
};

struct fw_field {
	struct fw_document *document;
	json_t *json; /* NULL if absent */
	char path[FW_MAX_PATH];
};

/* Parses the text and applies the settings. Returns the whole file as a field. */
struct fw_field fw_document_parse(struct fw_document *document, const char *text, size_t length);

struct fw_field fw_member(struct fw_field object, const char *key);
bool fw_has(struct fw_field object, const char *key);

/* Where one value may stand for a list of one, these two treat it so. */
size_t fw_item_count(struct fw_field field);
struct fw_field fw_item(struct fw_field field, size_t index);

/* The same place with another value, which the document takes over. */
struct fw_field fw_substitute(struct fw_field field, json_t *json);

/* These put the file, the line or --set, and the path before a new message, or the error's own. */
_Noreturn void fw_refuse(struct fw_field field, const char *format, ...) FW_PRINTF(2, 3);
_Noreturn void fw_blame(struct fw_field field);

/* Blames the field if a call that was given the document's error has failed. */
void fw_blame_if_failed(struct fw_field field, int status);

/* Refuses it with the nearest of `words`, and lists them all. */
_Noreturn void fw_refuse_word(struct fw_field field, const char *noun, const char *const *words,
			      const char *word);

/* An absent field passes these three. */
void fw_expect_object(struct fw_field field);
void fw_expect_list(struct fw_field field, size_t least, size_t most);
void fw_expect_items(struct fw_field field, size_t most); /* one value, or a list of some */

/* A number, a flag or a choice, as its row in the table of keys says, or else its default. */
uint64_t fw_read_number(struct fw_field field, const struct fw_pod_key *key);
uint64_t fw_read_count(struct fw_field field, uint64_t least, uint64_t most, uint64_t if_absent);

/* Never empty; NULL if the field is absent. */
const char *fw_read_text(struct fw_field field);

/* These two need a field that is present. A name lasts until the next value is read. */
double fw_read_chance(struct fw_field field);
const char *fw_read_name(struct fw_field field);

/* A host list, or a list of them. It lasts until the next call. */
const struct fw_names *fw_read_names(struct fw_field field, uint32_t limit);
