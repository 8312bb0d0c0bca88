/* SPDX-License-Identifier: Apache-2.0 */
/* A simulated pod whose accelerators a test drives through their members. */
#pragma once

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "inc/member/member.h"
#include "scenario/results.h"

#define RIG_MOST_RANKS 64
#define RIG_TIMEOUT (20 * FW_MS)
#define RIG_LONGEST_LEAVE (200 * FW_US)
#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define RIG_POD(switches, links)                                                               \
	"{\"accelerators\": [{\"name\": \"gpu[0-7]\"}], \"switches\": [{\"name\": \"" switches \
	"\"}], \"links\": [" links "]}"
#define RIG_LINK(from, to) "{\"from\": \"" from "\", \"to\": \"" to "\"},"

/* Each has gpu0 to gpu7. Two tiers have gpu[0-2], gpu[3-6] and gpu7 on three leaves. */
extern const char rig_star[], rig_planes[], rig_two_tiers[];
/* Two halves, each of a leaf and two spines, under two tops. */
extern const char rig_three_tiers[];

/* Settings for an engine whose windows are a few blocks, and one that runs a call at a time. */
#define RIG_ENGINE(keys) "switches.0.pipeline=[{\"stage\": \"collectives\", " keys "}]"
#define RIG_SMALL_ENGINE RIG_ENGINE("\"groups\": 2, \"memory\": \"64KiB\"")
#define RIG_SERIAL_ENGINE RIG_ENGINE("\"groups\": 1")

struct rig {
	struct fw_pod *pod;
	struct fw_runtime *runtime;
	struct fw_sim *sim;
	uint64_t seed;
	fw_time horizon;
	struct fw_member *members[RIG_MOST_RANKS];
	struct team *teams;
	uint32_t team_count;
	uint32_t under_way;
};

/* A group, as each of its members holds it. */
struct team {
	struct rig *rig;
	uint64_t label;
	uint32_t ranks;
	uint16_t ids[RIG_MOST_RANKS];
	struct fw_group *groups[RIG_MOST_RANKS];
	struct team *next;
};

struct call {
	struct fw_collective collective;
	struct rig *rig;
	fw_time started_at, ended_at;
};

/* Returns when the links are up. `settings` are as for --set and end with NULL, or are NULL. */
struct rig *rig_open(const char *pod, const char *const *settings, uint64_t seed);

/* Checks that no engine still holds a buffer, and returns the counters of all engines. */
struct fw_engine_counters rig_close(struct rig *rig);

/* With `ids` NULL, of the first accelerators. The rig owns it. */
struct team *rig_team(struct rig *rig, const uint16_t *ids, uint32_t ranks);

/* Runs a barrier, so that the team's next call need not wait for a generation. Returns the team. */
struct team *rig_meet(struct team *team);

/* One rank destroys its group, and makes it again. */
void rig_remake(struct team *team, uint32_t rank);

/* A file that holds one of RIG_KEYS keys, and a setting that puts gpu[0-7] under the first. */
#define RIG_KEYS 2
char *rig_key_file(unsigned int index);
const char *rig_keyed(void);

struct fw_memory *rig_memory(const struct rig *rig, uint16_t id);

/* The first switch that an accelerator is linked to. */
uint32_t rig_leaf_of(const struct rig *rig, uint16_t id);

/* As fw_member_start(). It sets `done`, and a timeout if there is none. */
int rig_start(const struct team *team, uint32_t rank, struct call *call, struct fw_error *error);
void rig_cancel(const struct team *team, uint32_t rank, struct call *call);

/* Of a link or a switch, now. A crash of what has crashed, and the like, does nothing. */
void rig_apply_fault(struct rig *rig, struct fw_pod_fault fault);
void rig_apply_link_fault(struct rig *rig, enum fw_action action, const char *name);
void rig_apply_to_links(struct rig *rig, enum fw_action action, uint32_t node);

/* All of a node's links fall silent, as when its process is stopped; or carry frames again. */
void rig_pause(struct rig *rig, uint32_t node, bool paused);

/* As fw_group_announce(). */
void rig_announce(const struct team *team, uint32_t rank);

/* Returns when the member is idle, or has waited for RIG_LONGEST_LEAVE. */
void rig_leave_groups(struct rig *rig, uint16_t id);

/* Crashes an accelerator. Its calls never end. */
void rig_kill(struct rig *rig, uint16_t id);
/* Starts a node again if it has crashed. An accelerator makes its groups anew once it has links. */
void rig_restart(struct rig *rig, uint32_t node);

const struct fw_engine_counters *rig_engine(const struct rig *rig, uint32_t node);

void rig_pass(struct rig *rig, fw_time time);

/* Until every call has ended. */
void rig_wait(struct rig *rig);

void assert_outcome(const struct team *team, uint32_t rank, const struct call *call,
		    enum fw_outcome outcome);
