/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Typed reading of a document. Each reader returns 0, or -1 with an error that gives the place.
 * It leaves its result alone if the field is absent or null, so callers put the default there.
 */
#pragma once

#include "config/document.h"
#include "config/names.h"

#define FW_UNLIMITED_WORD "unlimited"

struct fw_field {
	const struct fw_document *document;
	json_t *json; /* NULL if absent */
	char path[FW_MAX_PATH];
};

enum fw_unit {
	FW_UNIT_COUNT,
	FW_UNIT_SIZE,
	FW_UNIT_TIME,
	FW_UNIT_RATE,
};

struct fw_bounds {
	enum fw_unit unit;
	uint64_t least, most;
	bool or_unlimited;
};

struct fw_field fw_member(struct fw_field object, const char *key);

/* Where one value may stand for a list of one, these two treat it so. */
size_t fw_item_count(struct fw_field field);
struct fw_field fw_item(struct fw_field field, size_t index);

/* These fail with the field's place: before a new message, or before the one in the error. */
int fw_refuse(struct fw_field field, const char *format, ...) FW_PRINTF(2, 3);
int fw_blame(struct fw_field field);

int fw_require(struct fw_field object, const char *key);
int fw_expect_object(struct fw_field field, const char *const *keys /* NULL: any */);
int fw_expect_list(struct fw_field field, size_t limit);
int fw_expect_items(struct fw_field field, size_t limit); /* one value, or a list of some */

/* The position of `word`, or FW_NONE. Lists of words end with NULL. */
uint32_t fw_word_index(const char *const *words, const char *word);

int fw_read_number(struct fw_field field, struct fw_bounds bounds, uint64_t *number);
int fw_read_small(struct fw_field field, struct fw_bounds bounds, uint32_t *number);
int fw_read_chance(struct fw_field field, double *chance);
int fw_read_flag(struct fw_field field, bool *flag);

/* One of `words`, in any case. */
int fw_read_choice(struct fw_field field, const char *noun, const char *const *words,
		   uint32_t *index);

/* Never empty. The text belongs to the document. */
int fw_read_text(struct fw_field field, const char **text);

int fw_read_name(struct fw_field field, char name[FW_MAX_NAME + 1]);

/* A host list, or a list of them. The caller frees `names`, also after a failure. */
int fw_read_names(struct fw_field field, uint32_t limit, struct fw_names *names);

static inline struct fw_bounds
fw_between(uint64_t least, uint64_t most)
{
	return (struct fw_bounds){FW_UNIT_COUNT, least, most, false};
}

static inline struct fw_bounds
fw_size_between(uint64_t least, uint64_t most)
{
	return (struct fw_bounds){FW_UNIT_SIZE, least, most, false};
}

static inline struct fw_bounds
fw_time_between(fw_time least, fw_time most)
{
	return (struct fw_bounds){FW_UNIT_TIME, least, most, false};
}

static inline struct fw_bounds
fw_or_unlimited(struct fw_bounds bounds)
{
	bounds.or_unlimited = true;
	return bounds;
}
