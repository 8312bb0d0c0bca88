/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The one table of pod-file keys. The reader, the export, the JSON Schema and the reload plan all
 * follow it, so a key with a plain value needs only its row. It is constant, for any thread.
 */
#pragma once

#include <string.h>

#include "ualink/tl/txn.h"
#include "workload/scenario.h"

#define FW_FILE_VERSION 1
#define FW_MAX_ADDRESS ((UINT64_C(1) << FW_ADDRESS_BITS) - 1)
#define FW_MAX_CPU 1023 /* the last that a cpu_set_t holds */
#define FW_MAX_FAULTS 16384
#define FW_DEFAULT_MEMORY (UINT64_C(16) << 20)

/* An accelerator's `kind` as it is read. In a pod, a host is an accelerator with a flag. */
#define FW_KIND_HOST (FW_NODE_EXTERNAL + 1)

/* The kinds of object in a pod file, as bits of a set, and the struct that each is read into. */
#define FW_IN_POD UINT64_C(0x001)	     /* fw_pod */
#define FW_IN_ACCELERATOR UINT64_C(0x002)    /* fw_pod_node */
#define FW_IN_SWITCH UINT64_C(0x004)	     /* fw_pod_node */
#define FW_IN_LINK UINT64_C(0x008)	     /* fw_link_entry */
#define FW_IN_IMPAIR UINT64_C(0x010)	     /* fw_impairment */
#define FW_IN_VPOD UINT64_C(0x020)	     /* fw_vpod */
#define FW_IN_CLASS UINT64_C(0x040)	     /* fw_class */
#define FW_IN_FILTER_RULE UINT64_C(0x080)    /* fw_rule */
#define FW_IN_CLASSIFY_RULE UINT64_C(0x100)  /* fw_rule */
#define FW_IN_MATCH UINT64_C(0x200)	     /* fw_match */
#define FW_IN_CLASSIFY_MATCH UINT64_C(0x400) /* fw_match */

/* Three families, in which the word of one key, the selector, says which kind an object is. */
#define FW_IN_STAGES (UINT64_C(0xffff) << 16)	 /* fw_stage_entry */
#define FW_IN_WORKLOADS (UINT64_C(0xffff) << 32) /* fw_pod_workload */
#define FW_IN_FAULTS (UINT64_C(0xffff) << 48)	 /* fw_pod_fault */
#define FW_KIND_OF(family, word) (((family) & -(family)) << (word))

/* An entry of "links" stands for `count` links like `link` between each pair of its nodes. */
struct fw_link_entry {
	struct fw_pod_link link;
	struct fw_index_list from, to;
	uint32_t count;
};

/* Some keys of a stage set its whole pipeline. */
struct fw_stage_entry {
	struct fw_pod_stage stage;
	struct fw_pipeline pipeline;
};

enum fw_value_type {
	/* Kept as an unsigned number of any width. */
	FW_VALUE_COUNT,
	FW_VALUE_SIZE,
	FW_VALUE_BYTES,	  /* a size that is exported without a unit */
	FW_VALUE_ADDRESS, /* a size that is exported in hexadecimal */
	FW_VALUE_TIME,
	FW_VALUE_RATE,
	FW_VALUE_FLAG,
	FW_VALUE_NEGATED_FLAG, /* the struct holds its opposite */
	FW_VALUE_CHOICE,       /* the position of one of `words`, which may be in any case */

	FW_VALUE_CHANCE,       /* double */
	FW_VALUE_NAME,	       /* char[FW_MAX_NAME + 1] */
	FW_VALUE_PATH,	       /* char *, which can be opened as it is */
	FW_VALUE_STREAM,       /* the same, or "-" */
	FW_VALUE_NODES,	       /* struct fw_index_list */
	FW_VALUE_ACCELERATORS, /* likewise */
	FW_VALUE_OBJECT,       /* the struct of `inner` */
	FW_VALUE_LIST,	       /* of `inner` objects; the reader checks only its length */

	/* These have a syntax of their own, which the loader of their section reads. */
	FW_VALUE_ADDRESS_RANGE,
	FW_VALUE_CORES,
	FW_VALUE_FACTOR,
	FW_VALUE_OPERAND,
	FW_VALUE_PORTS,
	FW_VALUE_SAMPLE,
	FW_VALUE_TEXT,
	FW_VALUE_WIDTH,
};

/* The keys inside a vpod or a pipeline have no rule of their own. */
enum fw_reload_rule {
	FW_RELOAD_NEVER,
	FW_RELOAD_ALLOWED,  /* the plan lists the change under the key's name */
	FW_RELOAD_EXAMINED, /* the plan has code that looks into the change */
};

struct fw_pod_key {
	uint64_t objects; /* the kinds that have it */
	const char *name;
	const char *description;
	enum fw_value_type type;
	/* Its place in the struct. If it has none, its section's code reads and exports it. */
	uint32_t offset, size;
	uint64_t least, most;	  /* of a number, or of the length of a list */
	const char *zero;	  /* a word that stands for 0, or NULL */
	const char *noun;	  /* what errors call one of `words` */
	const char *const *words; /* NULL ends them */
	uint64_t inner;
	/* Without a default, an absent key leaves its place as the loader had set it. */
	bool has_default;
	uint64_t default_value; /* one that no file can give means "not given" */
	bool required;
	bool selector;
	bool subject; /* an object needs exactly one of the keys that have this */
	bool or_list; /* a list of such values may stand in its place */
	bool or_flag; /* true is 1, and false is 0 */
	bool sparse;  /* the export leaves its default out, as earlier releases had no such key */
	enum fw_reload_rule reload;
};

extern const char *const fw_stage_words[];
extern const char *const fw_workload_words[];
extern const char *const fw_action_words[];

/* The mask of commands for each word of a match's "command". Wider sets come first. */
extern const uint64_t fw_command_masks[];

/* The keys of any of the kinds in `objects`, in the order of the export. Starts and ends at NULL.
 */
const struct fw_pod_key *fw_next_key(uint64_t objects, const struct fw_pod_key *key);

/* These two give NULL if there is none. */
const struct fw_pod_key *fw_find_key(uint64_t objects, const char *name);
const struct fw_pod_key *fw_selector_key(uint64_t objects);

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a number's low bytes come first");

/* These two are for a key that is kept as a number. `object` is the struct of its kind. */
static inline uint64_t
fw_load_number(const struct fw_pod_key *key, const void *object)
{
	uint64_t number = 0;

	memcpy(&number, (const char *)object + key->offset, key->size);
	return number;
}

static inline void
fw_store_number(const struct fw_pod_key *key, void *object, uint64_t number)
{
	memcpy((char *)object + key->offset, &number, key->size);
}
