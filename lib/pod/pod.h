/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A pod as its file describes it, with names expanded, defaults filled in and routes computed.
 * lib/config makes one; everything else only reads it. A time of the pod is at most FW_MAX_TIME, so
 * sums of a few hundred cannot overflow. Any thread may read it; a reload changes it only while the
 * workers are paused.
 */
#pragma once

#include "base/cable.h"
#include "base/error.h"
#include "pod/collective.h"
#include "pod/policy.h"

#define FW_MAX_ACCELERATORS 1024 /* IDs have ten bits */
#define FW_MAX_SWITCHES 1024
#define FW_MAX_NODES (FW_MAX_ACCELERATORS + FW_MAX_SWITCHES)
#define FW_MAX_LINKS 16384
#define FW_MAX_CORES 64 /* of one switch */
#define FW_MAX_CLASSES 4
#define FW_MAX_STAGES 16
#define FW_MAX_CREDITS 16384
#define FW_MAX_NAME 63
#define FW_MAX_MEMORY (UINT64_C(1) << 40)
#define FW_MAX_TIME (FW_SECOND * 3600 * 24 * 30)

#define FW_MIN_MTU 658 /* the carrier header and one flit */
#define FW_MIN_CODED_MTU 698
#define FW_DEFAULT_MTU 9000
#define FW_DEFAULT_CREDITS 1024
#define FW_UNLIMITED 0 /* a rate, or an amount of work */
#define FW_NONE UINT32_MAX
#define FW_MEMIF_PREFIX "memif:" /* of a device */

/* Accelerator IDs, as a set. */
struct fw_id_set {
	uint64_t words[FW_MAX_ACCELERATORS / 64];
};

/* Indexes into fw_pod.nodes or fw_pod.links, in order. */
struct fw_index_list {
	uint32_t *items;
	uint32_t count;
};

struct fw_vpod {
	char name[FW_MAX_NAME + 1];
	struct fw_id_set members;
	/* Paths that can be opened as they are, or NULL. With `key_file`, traffic is sealed. */
	char *key_file, *switch_key_file;
	uint64_t rekey_after; /* transactions; zero: only before a stream's count wraps */
	uint64_t digest;      /* of its members' lines in the roster */
};

/* A part that the file leaves out has every bit set, or covers every address. */
struct fw_match {
	struct fw_id_set from, to; /* of the request, also when its response is matched */
	uint8_t channels;	   /* bit n: virtual channel n */
	uint64_t commands;	   /* bit n: command n */
	uint64_t first_address, last_address;
	const struct fw_vpod *vpod; /* or NULL; `from` holds only its members */
};

struct fw_rule {
	struct fw_match match;
	bool deny;	       /* filter */
	uint8_t traffic_class; /* classify: an index into fw_schedule.classes */
};

enum fw_stage_kind {
	FW_STAGE_FILTER,
	FW_STAGE_CLASSIFY,
	FW_STAGE_COLLECTIVES,
	FW_STAGE_BALANCE,
	FW_STAGE_SCHEDULE,
	FW_STAGE_MIRROR,
};

struct fw_pod_stage {
	enum fw_stage_kind kind;
	struct fw_rule *rules; /* the first that matches decides */
	uint32_t rule_count;
	/* mirror: its one rule has the match */
	char *file;
	uint64_t sample; /* one in this many */
};

struct fw_class {
	char name[FW_MAX_NAME + 1];
	uint32_t weight;   /* 1 to 1000, among classes of one priority */
	uint32_t priority; /* higher goes first */
	uint64_t rate;	   /* bits a second on each output, or FW_UNLIMITED */
};

struct fw_schedule {
	struct fw_class classes[FW_MAX_CLASSES];
	uint32_t class_count; /* at least one */
	uint32_t default_class;
};

/* Shared by the switches of one entry in the file. */
struct fw_pipeline {
	struct fw_pod_stage *stages;
	uint32_t stage_count;
	struct fw_schedule schedule;
	struct fw_engine_limits engine;
	enum fw_policy policy;
};

enum fw_node_kind {
	FW_NODE_ACCELERATOR,
	FW_NODE_EXTERNAL, /* an accelerator that somebody else implements */
	FW_NODE_SWITCH,
};

/* Next hops by destination. Destinations with the same next hops share a group. */
struct fw_routes {
	uint16_t group_of[FW_MAX_ACCELERATORS]; /* by ID. Group 0 is empty: no route */
	struct fw_index_list *groups;		/* of ports: positions in fw_pod_node.links */
	uint32_t group_count;
};

struct fw_pod_node {
	char name[FW_MAX_NAME + 1];
	enum fw_node_kind kind;
	bool host;   /* an accelerator that lends its memory, and joins collectives only by name */
	uint16_t id; /* an accelerator's ID; a switch's position among switches */
	uint32_t cores;		   /* 1 for an accelerator */
	struct fw_index_list cpus; /* one for each core, or none if the runtime chooses */
	uint64_t memory;	   /* accelerator */
	char *load;		   /* accelerator: a path that can be opened as it is, or NULL */
	const struct fw_pipeline *pipeline; /* switch */
	uint16_t plane;		    /* switch: which connected set of switches it is in, from 0 */
	struct fw_index_list links; /* its ports, in the file's order */
	struct fw_routes routes;
};

/* Side 0 is `from`, and side 1 is `to`. */
struct fw_pod_link {
	char *name;
	char *file_stem; /* FROM_TO or FROM_TO_N */
	uint32_t nodes[2];
	uint32_t ports[2]; /* positions in each node's `links` */
	char *devices[2];  /* the file's `ports`, or NULL; a memif path can be opened as it is */
	uint32_t mtu;
	bool mtu_given; /* otherwise a runtime may set `mtu` to its interface's */
	uint64_t rate;	/* bits of flits a second, or FW_UNLIMITED */
	fw_time delay;
	fw_time timeout;
	uint32_t credits;
	uint16_t channel;
	bool channel_given;
	uint16_t entry;	      /* its position in the file's "links" */
	bool disabled;	      /* `"enabled": false`: planned, and not yet cabled */
	bool plays_raw_trace; /* which cannot answer, so the ends compare no rosters */
	bool fec;
	bool secure; /* a vpod with a key may cross it */
	struct fw_impairment impairment;
	double drain_above; /* the share of bad flits past which it drains itself; 1: never */
};

/* Numbered as on the wire. */
enum fw_atomic_op {
	FW_ATOMIC_ADD,
	FW_ATOMIC_AND,
	FW_ATOMIC_OR,
	FW_ATOMIC_XOR,
	FW_ATOMIC_SWAP,
	FW_ATOMIC_MIN,
	FW_ATOMIC_MAX,
	FW_ATOMIC_SIGNED_MIN,
	FW_ATOMIC_SIGNED_MAX,
	FW_ATOMIC_CAS,
	FW_ATOMIC_OPS,
};

/* As pod files and traces name them. */
static const char *const fw_atomic_words[] = {
	[FW_ATOMIC_ADD] = "add",
	[FW_ATOMIC_AND] = "and",
	[FW_ATOMIC_OR] = "or",
	[FW_ATOMIC_XOR] = "xor",
	[FW_ATOMIC_SWAP] = "swap",
	[FW_ATOMIC_MIN] = "min",
	[FW_ATOMIC_MAX] = "max",
	[FW_ATOMIC_SIGNED_MIN] = "smin",
	[FW_ATOMIC_SIGNED_MAX] = "smax",
	[FW_ATOMIC_CAS] = "cas",
	NULL,
};

/* By enum fw_algorithm, and then NULL. */
extern const char *const fw_algorithm_words[];

struct fw_pod {
	char *path;
	struct fw_pod_node *nodes; /* accelerators in the file's order, then switches */
	uint32_t node_count;
	uint32_t accelerator_count;
	uint32_t node_of_id[FW_MAX_ACCELERATORS]; /* or FW_NONE */
	struct fw_pod_link *links;
	uint32_t link_count;
	struct fw_pipeline **pipelines;
	uint32_t pipeline_count;
	bool has_vpods;		/* the file has the list, perhaps empty. Otherwise all may talk */
	bool has_moves;		/* `moved` is not empty */
	struct fw_id_set moved; /* whom any reload so far has put into another vpod */
	uint64_t digest;	/* of the roster (roster.h) */
	struct fw_vpod *vpods;
	uint32_t vpod_count;
	uint32_t vpod_of_id[FW_MAX_ACCELERATORS]; /* or FW_NONE */
	fw_time lifetime;
	fw_time outage;	       /* how long a request waits for a path */
	enum fw_policy policy; /* of accelerators that have several links */
	/* A classify rule names `to`, so responses must say where they come from. */
	bool responses_keep_source;

	/* Of all routes between accelerators: the most links, and the longest sum of delays. */
	uint32_t most_hops;
	fw_time longest_delay;
	uint16_t plane_count;
	/* The rest of its file, which no node can see (workload/scenario.h). lib/config owns it. */
	struct fw_scenario *scenario;
	void **kept; /* see fw_pod_keep() */
	uint32_t kept_count;
};

/*
 * Returns `memory`, which is now freed with the pod. A pod holds its texts and fixed lists so, but
 * for those in vpods and pipelines, which a reload moves to another pod.
 */
void *fw_pod_keep(struct fw_pod *pod, void *memory);
void fw_pod_destroy(struct fw_pod *pod);

/*
 * Fills `routes`, `plane`, `secure`, `most_hops` and `longest_delay` from the nodes, links and
 * vpods; call it once. Fails, naming them, if a node has no link or two accelerators have no path.
 */
int fw_pod_route(struct fw_pod *pod, struct fw_error *error);

/* An index, or FW_NONE. */
uint32_t fw_pod_find_node(const struct fw_pod *pod, const char *name);
uint32_t fw_pod_find_link(const struct fw_pod *pod, const char *name);

/* `pattern` with `text` in place of each `placeholder`. To be freed. */
char *fw_fill_in(const char *pattern, const char *placeholder, const char *text);

/* A mirror's file, with the switch's name in place of {switch}. To be freed. */
char *fw_mirror_path(const struct fw_pod_node *node, const struct fw_pod_stage *stage);

/* The files of --dump and --capture in their folders. To be freed. */
char *fw_dump_path(const char *folder, const struct fw_pod_node *node);
char *fw_capture_path(const char *folder, const struct fw_pod_link *link);

/* Makes room for one more element, zeroed, in an array that only this function has allocated. */
void *fw_grow(void *array, uint32_t count, size_t size) __attribute__((returns_nonnull));

/* Adds to a list that only this function has filled. */
void fw_index_list_add(struct fw_index_list *list, uint32_t item);

static inline bool
fw_id_set_has(const struct fw_id_set *set, uint16_t id)
{
	return set->words[id / 64] >> id % 64 & 1;
}

static inline void
fw_id_set_add(struct fw_id_set *set, uint16_t id)
{
	set->words[id / 64] |= UINT64_C(1) << id % 64;
}

static inline void
fw_id_set_join(struct fw_id_set *set, const struct fw_id_set *other)
{
	for (size_t i = 0; i < FW_COUNT(set->words); i++)
		set->words[i] |= other->words[i];
}

static inline bool
fw_index_list_has(const struct fw_index_list *list, uint32_t item)
{
	for (uint32_t i = 0; i < list->count; i++)
		if (list->items[i] == item)
			return true;
	return false;
}

/* Whether a process runs the node. `local` is by node; NULL stands for all but external ones. */
static inline bool
fw_pod_is_local(const struct fw_pod *pod, const bool *local, uint32_t node)
{
	return pod->nodes[node].kind != FW_NODE_EXTERNAL && (local == NULL || local[node]);
}

/* Whether an ID is that of an accelerator that flitway runs, and so knows its extensions. */
static inline bool
fw_pod_is_native(const struct fw_pod *pod, uint16_t id)
{
	return pod->node_of_id[id] != FW_NONE &&
	       pod->nodes[pod->node_of_id[id]].kind != FW_NODE_EXTERNAL;
}

static inline bool
fw_pod_has_external(const struct fw_pod *pod)
{
	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		if (pod->nodes[node].kind == FW_NODE_EXTERNAL)
			return true;
	}
	return false;
}

/* The vpod of an ID, if its traffic is sealed; otherwise NULL. */
static inline const struct fw_vpod *
fw_pod_secure_vpod(const struct fw_pod *pod, uint16_t id)
{
	if (pod->vpod_count == 0 || pod->vpod_of_id[id] == FW_NONE)
		return NULL;
	return pod->vpods[pod->vpod_of_id[id]].key_file != NULL ? &pod->vpods[pod->vpod_of_id[id]]
								: NULL;
}

/* Whether the vpods let requests pass between two IDs. */
static inline bool
fw_pod_may_talk(const struct fw_pod *pod, uint16_t id, uint16_t other)
{
	return !pod->has_vpods ||
	       (pod->vpod_of_id[id] != FW_NONE && pod->vpod_of_id[id] == pod->vpod_of_id[other]);
}

/* Whether switches have to check which vpod a transaction belongs to. */
static inline bool
fw_pod_checks_vpods(const struct fw_pod *pod)
{
	return pod->has_vpods || pod->has_moves;
}

static inline const struct fw_index_list *
fw_routes_to(const struct fw_routes *routes, uint16_t id)
{
	return &routes->groups[routes->group_of[id]];
}

/* Which side of `link` the node is. A link never joins a node to itself. */
static inline unsigned int
fw_link_side(const struct fw_pod_link *link, uint32_t node)
{
	return link->nodes[1] == node;
}

/* The node at the far end of one of a node's ports. */
static inline uint32_t
fw_pod_neighbour(const struct fw_pod *pod, uint32_t node, uint32_t port)
{
	const struct fw_pod_link *link = &pod->links[pod->nodes[node].links.items[port]];

	return link->nodes[!fw_link_side(link, node)];
}

/* Whether nodes tell each other of a link: only where some route has a choice can that matter. */
static inline bool
fw_link_is_announced(const struct fw_pod *pod, const struct fw_pod_link *link)
{
	for (unsigned int side = 0; side < 2; side++) {
		if (link->nodes[side] < pod->accelerator_count &&
		    pod->nodes[link->nodes[side]].links.count > 1)
			return true;
	}
	return FW_MIN(link->nodes[0], link->nodes[1]) >= pod->accelerator_count;
}

/* How long `bytes` take at `rate`, which may be FW_UNLIMITED. At most FW_MAX_TIME. */
fw_time fw_time_to_send(uint64_t bytes, uint64_t rate);

fw_time fw_longest_link_timeout(const struct fw_pod *pod);
