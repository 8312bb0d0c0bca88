/* SPDX-License-Identifier: Apache-2.0 */
/* The table of pod-file keys, for any thread. After a change, write the schema file again. */
#include "config/keys.h"

#include "ualink/tl/run.h"

/* The type of a row. */
#define NUMBER(unit, from, to) .type = FW_VALUE_##unit, .least = (from), .most = (to)
#define CHOICE(what, list) .type = FW_VALUE_CHOICE, .noun = (what), .words = (list)
#define LIST(kinds, from, to) NUMBER(LIST, from, to), .inner = (kinds)
#define OBJECT(kind) .type = FW_VALUE_OBJECT, .inner = (kind)
#define TYPE(name) .type = FW_VALUE_##name
#define OR_UNLIMITED .zero = "unlimited"
#define RATE NUMBER(RATE, 1000, UINT64_C(100000000000000)), OR_UNLIMITED

#define AT(tag, member) \
	.offset = offsetof(struct fw_##tag, member), .size = sizeof(((struct fw_##tag *)0)->member)
#define DEFAULT(value) .has_default = true, .default_value = (value)
#define REQUIRED .required = true
#define SELECTOR .selector = true, REQUIRED
#define RELOAD(rule) .reload = FW_RELOAD_##rule

#define STAGE(kind) FW_KIND_OF(FW_IN_STAGES, FW_STAGE_##kind)
#define WORKLOAD(type) FW_KIND_OF(FW_IN_WORKLOADS, FW_WORKLOAD_##type)
#define FAULT(action) FW_KIND_OF(FW_IN_FAULTS, FW_ACTION_##action)
#define MATCHES (FW_IN_MATCH | FW_IN_CLASSIFY_MATCH)
#define TRANSFERS (WORKLOAD(WRITE) | WORKLOAD(READ))
#define TRAFFIC (TRANSFERS | WORKLOAD(ATOMIC))
#define COLLECTIVES (FW_IN_WORKLOADS & ~(TRAFFIC | WORKLOAD(TRACE)))
#define NODE_ONLY_FAULTS (FAULT(CRASH) | FAULT(RESTART) | FAULT(STALL))

#define BIT(command) (UINT64_C(1) << (command))

const char *const fw_stage_words[] = {
	[FW_STAGE_FILTER] = "filter",
	[FW_STAGE_CLASSIFY] = "classify",
	[FW_STAGE_COLLECTIVES] = "collectives",
	[FW_STAGE_BALANCE] = "balance",
	[FW_STAGE_SCHEDULE] = "schedule",
	[FW_STAGE_MIRROR] = "mirror",
	NULL,
};

const char *const fw_workload_words[] = {
	[FW_WORKLOAD_WRITE] = "write",
	[FW_WORKLOAD_READ] = "read",
	[FW_WORKLOAD_ATOMIC] = "atomic",
	[FW_WORKLOAD_TRACE] = "trace",
	[FW_WORKLOAD_ALL_REDUCE] = "all-reduce",
	[FW_WORKLOAD_REDUCE] = "reduce",
	[FW_WORKLOAD_REDUCE_SCATTER] = "reduce-scatter",
	[FW_WORKLOAD_ALL_GATHER] = "all-gather",
	[FW_WORKLOAD_BROADCAST] = "broadcast",
	[FW_WORKLOAD_ALL_TO_ALL] = "all-to-all",
	[FW_WORKLOAD_BARRIER] = "barrier",
	NULL,
};

const char *const fw_action_words[] = {
	[FW_ACTION_CRASH] = "crash", [FW_ACTION_DOWN] = "down",	    [FW_ACTION_SILENCE] = "silence",
	[FW_ACTION_UP] = "up",	     [FW_ACTION_DRAIN] = "drain",   [FW_ACTION_RESTORE] = "restore",
	[FW_ACTION_FOLD] = "fold",   [FW_ACTION_IMPAIR] = "impair", [FW_ACTION_RESTART] = "restart",
	[FW_ACTION_STALL] = "stall", [FW_ACTION_REKEY] = "rekey",   NULL,
};

static const char *const kind_words[] = {
	[FW_NODE_ACCELERATOR] = "accelerator",
	[FW_NODE_EXTERNAL] = "external",
	[FW_KIND_HOST] = "host",
	NULL,
};

static const char *const pattern_words[] = {
	[FW_PATTERN_ALL_TO_ALL] = "all-to-all",
	[FW_PATTERN_PAIRS] = "pairs",
	[FW_PATTERN_RING] = "ring",
	[FW_PATTERN_PERMUTATION] = "permutation",
	[FW_PATTERN_RANDOM] = "random",
	NULL,
};

static const char *const filter_words[] = {[false] = "allow", [true] = "deny", NULL};
static const char *const timing_words[] = {[false] = "fast", [true] = "recorded", NULL};

static const char *const command_words[] = {
	"read", "write", "atomic", "WriteFull", "WriteMsg", "AtomicR", "AtomicNR", NULL,
};
const uint64_t fw_command_masks[] = {
	BIT(FW_READ),
	BIT(FW_WRITE) | BIT(FW_WRITE_FULL),
	BIT(FW_ATOMIC_R) | BIT(FW_ATOMIC_NR),
	BIT(FW_WRITE_FULL),
	BIT(FW_WRITE_MSG),
	BIT(FW_ATOMIC_R),
	BIT(FW_ATOMIC_NR),
};
_Static_assert(FW_COUNT(command_words) == FW_COUNT(fw_command_masks) + 1, "one mask a word");

static const struct fw_pod_key keys[] = {
	{FW_IN_POD, "version", "The version of the file's format.",
	 NUMBER(COUNT, FW_FILE_VERSION, FW_FILE_VERSION), DEFAULT(FW_FILE_VERSION)},
	{FW_IN_POD, "lifetime", "A transaction that is queued for longer is dropped.",
	 NUMBER(TIME, 1, FW_MAX_TIME), AT(pod, lifetime)},
	{FW_IN_POD, "outage", "How long a request with no path waits before it fails.",
	 NUMBER(TIME, 0, FW_MAX_TIME), AT(pod, outage), DEFAULT(0)},
	{FW_IN_POD, "policy", "How traffic is balanced over several paths.",
	 CHOICE("policy", fw_policy_words), AT(pod, policy), DEFAULT(FW_POLICY_SYMMETRIC),
	 RELOAD(ALLOWED)},
	{FW_IN_POD, "switches", "The nodes that forward transactions.",
	 LIST(FW_IN_SWITCH, 0, FW_MAX_SWITCHES), RELOAD(EXAMINED)},
	{FW_IN_POD, "accelerators", "The nodes that have memory, and send requests.",
	 LIST(FW_IN_ACCELERATOR, 1, FW_MAX_ACCELERATORS), REQUIRED, RELOAD(EXAMINED)},
	{FW_IN_POD, "links", "Each entry joins every node in `from` to every other node in `to`.",
	 LIST(FW_IN_LINK, 0, FW_MAX_LINKS), REQUIRED, RELOAD(EXAMINED)},
	{FW_IN_POD, "vpods",
	 "Sets of accelerators that reach only each other: without the key everyone can reach "
	 "everyone, and an empty list isolates everyone.",
	 LIST(FW_IN_VPOD, 0, FW_MAX_ACCELERATORS), RELOAD(EXAMINED)},
	{FW_IN_POD, "workloads", "The traffic to generate; workloads run side by side.",
	 LIST(FW_IN_WORKLOADS, 0, FW_MAX_WORKLOADS), RELOAD(EXAMINED)},
	{FW_IN_POD, "faults", "What is to go wrong during a run.",
	 LIST(FW_IN_FAULTS, 0, FW_MAX_FAULTS), RELOAD(EXAMINED)},

	{FW_IN_ACCELERATOR | FW_IN_SWITCH, "name", "The names of the entry's nodes.", TYPE(NODES),
	 REQUIRED},
	{FW_IN_ACCELERATOR, "id", "Its position by default; a range of names counts upward.",
	 NUMBER(COUNT, 0, FW_MAX_ACCELERATORS - 1), AT(pod_node, id)},
	{FW_IN_ACCELERATOR, "kind",
	 "A host lends its memory; another program runs an external one.",
	 CHOICE("kind", kind_words), AT(pod_node, kind), DEFAULT(FW_NODE_ACCELERATOR)},
	{FW_IN_ACCELERATOR, "memory", "Its memory, which starts zeroed at address 0.",
	 NUMBER(SIZE, 1, FW_MAX_MEMORY), AT(pod_node, memory), DEFAULT(FW_DEFAULT_MEMORY)},
	{FW_IN_ACCELERATOR | FW_IN_SWITCH, "cores", "The cores that each node runs on.",
	 NUMBER(CORES, 1, FW_MAX_CORES), AT(pod_node, cores), DEFAULT(1)},
	{FW_IN_ACCELERATOR, "load", "A file for the start of its memory.", TYPE(PATH),
	 AT(pod_node, load)},
	{FW_IN_SWITCH, "pipeline", "Its stages: by default collectives, balance and schedule.",
	 LIST(FW_IN_STAGES, 0, FW_MAX_STAGES), RELOAD(EXAMINED)},

	{FW_IN_STAGES, "stage", "What the stage does.", CHOICE("stage", fw_stage_words),
	 AT(stage_entry, stage.kind), SELECTOR},
	{STAGE(FILTER), "rules", "The first that matches decides; if none does, a request passes.",
	 LIST(FW_IN_FILTER_RULE, 0, 1024)},
	{STAGE(CLASSIFY), "rules", "The first that matches gives a transaction its class.",
	 LIST(FW_IN_CLASSIFY_RULE, 0, 1024)},
	{STAGE(COLLECTIVES), "groups", "How many collectives can run at once.",
	 NUMBER(COUNT, 1, 65536), AT(stage_entry, pipeline.engine.groups),
	 DEFAULT(FW_DEFAULT_ENGINE_GROUPS)},
	{STAGE(COLLECTIVES), "memory", "The buffers for all of its collectives.",
	 NUMBER(SIZE, 64 << 10, UINT64_C(64) << 30), AT(stage_entry, pipeline.engine.memory),
	 DEFAULT(FW_DEFAULT_ENGINE_MEMORY)},
	{STAGE(BALANCE), "policy",
	 "How it balances traffic over paths; by default as the pod does.",
	 CHOICE("policy", fw_policy_words), AT(stage_entry, pipeline.policy)},
	{STAGE(SCHEDULE), "classes", "The traffic classes that share each output.",
	 LIST(FW_IN_CLASS, 1, FW_MAX_CLASSES)},
	{STAGE(MIRROR) | FW_IN_FILTER_RULE, "match", "The requests that it applies to.",
	 OBJECT(FW_IN_MATCH)},
	{STAGE(MIRROR), "file", "The capture to write; {switch} stands for the switch's name.",
	 TYPE(STREAM), AT(stage_entry, stage.file), REQUIRED},
	{STAGE(MIRROR), "sample", "It captures one in so many, or a share such as 0.01.",
	 NUMBER(SAMPLE, 1, 1000000000), AT(stage_entry, stage.sample), DEFAULT(1)},

	{FW_IN_FILTER_RULE, "action", "A denied request is answered with a protection violation.",
	 CHOICE("action", filter_words), AT(rule, deny), REQUIRED},
	{FW_IN_CLASSIFY_RULE, "match", "The requests that it applies to.",
	 OBJECT(FW_IN_CLASSIFY_MATCH)},
	{FW_IN_CLASSIFY_RULE, "class", "The name or position of a class of the schedule stage.",
	 NUMBER(NAME, 0, FW_MAX_CLASSES - 1), REQUIRED},

	{MATCHES, "vpod", "The requester's vpod.", TYPE(NAME)},
	{MATCHES, "from", "The requesters, by name or ID.", TYPE(ACCELERATORS)},
	{MATCHES, "to", "The targets, by name or ID.", TYPE(ACCELERATORS)},
	{MATCHES, "vc", "The virtual channels.", NUMBER(COUNT, 0, FW_CHANNELS - 1),
	 .or_list = true},
	{FW_IN_MATCH, "command", "The commands; write and atomic each stand for two.",
	 CHOICE("command", command_words), .or_list = true},
	{FW_IN_MATCH, "address", "The addresses, with the last included.", TYPE(ADDRESS_RANGE)},

	{FW_IN_CLASS, "name", "Traffic that no rule matches goes to the class called default.",
	 TYPE(NAME), AT(class, name), REQUIRED},
	{FW_IN_CLASS, "weight", "Its share among the classes of one priority.",
	 NUMBER(COUNT, 1, 1000), AT(class, weight), DEFAULT(1)},
	{FW_IN_CLASS, "priority", "Higher goes first.", NUMBER(COUNT, 0, 255), .or_flag = true,
	 AT(class, priority), DEFAULT(0)},
	{FW_IN_CLASS, "rate", "The most that it sends on each output.", RATE, AT(class, rate),
	 DEFAULT(FW_UNLIMITED)},

	{FW_IN_LINK, "from", "The nodes at one end.", TYPE(NODES), AT(link_entry, from), REQUIRED},
	{FW_IN_LINK, "to", "The nodes at the other end.", TYPE(NODES), AT(link_entry, to),
	 REQUIRED},
	{FW_IN_LINK, "count", "Parallel links for each pair.", NUMBER(COUNT, 1, FW_MAX_LINKS),
	 AT(link_entry, count), DEFAULT(1), RELOAD(EXAMINED)},
	{FW_IN_LINK, "mtu", "The largest frame; auto is the interface's MTU, or else 9000.",
	 NUMBER(BYTES, FW_MIN_MTU, UINT16_MAX), .zero = "auto", AT(link_entry, link.mtu),
	 DEFAULT(0)},
	{FW_IN_LINK, "rate", "The rate of flits: by default 200Gbps in sim, and unlimited in run.",
	 RATE, AT(link_entry, link.rate), RELOAD(ALLOWED)},
	{FW_IN_LINK, "delay", "The delay one way: by default 100ns in sim, and 0s in run.",
	 NUMBER(TIME, 0, 3600 * FW_SECOND), AT(link_entry, link.delay)},
	{FW_IN_LINK, "credits", "The receive buffer, in 256-byte transactions.",
	 NUMBER(COUNT, 1, FW_MAX_CREDITS), AT(link_entry, link.credits),
	 DEFAULT(FW_DEFAULT_CREDITS)},
	{FW_IN_LINK, "timeout", "The silence after which the link is down.",
	 NUMBER(TIME, 1, FW_MAX_TIME), AT(link_entry, link.timeout), RELOAD(ALLOWED)},
	{FW_IN_LINK, "fec", "Sends each flit as an RS(544,514) codeword.", TYPE(FLAG),
	 AT(link_entry, link.fec), DEFAULT(false)},
	{FW_IN_LINK, "impair", "Errors to inject.", OBJECT(FW_IN_IMPAIR),
	 AT(link_entry, link.impairment), RELOAD(ALLOWED)},
	{FW_IN_LINK, "drain_above", "The share of bad flits past which the link drains itself.",
	 TYPE(CHANCE), AT(link_entry, link.drain_above), RELOAD(ALLOWED)},
	{FW_IN_LINK, "ports", "The devices that carry the link.", TYPE(PORTS)},
	{FW_IN_LINK, "channel", "Tells apart the links that share a port; a list has one for each.",
	 NUMBER(COUNT, 0, UINT16_MAX), .or_list = true, RELOAD(EXAMINED)},
	{FW_IN_LINK, "enabled", "False for a link that is planned and not yet cabled.",
	 TYPE(NEGATED_FLAG), AT(link_entry, link.disabled), DEFAULT(false), .sparse = true,
	 RELOAD(ALLOWED)},

	{FW_IN_IMPAIR, "loss", "The chance that a frame is lost.", TYPE(CHANCE),
	 AT(impairment, loss)},
	{FW_IN_IMPAIR, "duplicate", "The chance that a frame arrives twice.", TYPE(CHANCE),
	 AT(impairment, duplicate)},
	{FW_IN_IMPAIR, "reorder", "The chance that a frame is overtaken.", TYPE(CHANCE),
	 AT(impairment, reorder)},
	{FW_IN_IMPAIR, "ber", "The chance that a bit is flipped.", TYPE(CHANCE),
	 AT(impairment, ber)},

	{FW_IN_VPOD, "name", "A reload knows a vpod by its name.", TYPE(NAME), AT(vpod, name),
	 REQUIRED},
	{FW_IN_VPOD, "members", "Accelerators that may reach each other, and nobody else.",
	 TYPE(ACCELERATORS), REQUIRED},
	{FW_IN_VPOD, "key_file", "With it, traffic is encrypted and authenticated.", TYPE(PATH),
	 AT(vpod, key_file)},
	{FW_IN_VPOD, "switch_key_file", "What switches read in place of `key_file`.", TYPE(PATH),
	 AT(vpod, switch_key_file)},
	{FW_IN_VPOD, "rekey_after", "The transactions after which a stream takes its next key.",
	 NUMBER(COUNT, 1, UINT32_MAX), AT(vpod, rekey_after), DEFAULT(0)},

	{FW_IN_WORKLOADS, "name", "By default its type and position, as in write0.", TYPE(NAME),
	 AT(pod_workload, name)},
	{FW_IN_WORKLOADS, "type", "What the workload does.",
	 CHOICE("workload type", fw_workload_words), AT(pod_workload, type), SELECTOR},
	{TRAFFIC | COLLECTIVES, "vpod", "The vpod that it stays in.", TYPE(NAME)},
	{TRAFFIC, "from", "The senders: by default all but external accelerators.",
	 TYPE(ACCELERATORS), AT(pod_workload, from)},
	{TRAFFIC, "to", "The targets: by default all accelerators.", TYPE(ACCELERATORS),
	 AT(pod_workload, to)},

	{TRANSFERS, "pattern", "Which senders send to which targets.",
	 CHOICE("pattern", pattern_words), AT(pod_workload, pattern),
	 DEFAULT(FW_PATTERN_ALL_TO_ALL)},
	{TRANSFERS, "bytes", "The amount for each sender and run.",
	 NUMBER(SIZE, 1, UINT64_C(1) << 50), OR_UNLIMITED, AT(pod_workload, bytes),
	 DEFAULT(FW_UNLIMITED)},
	{TRANSFERS, "size", "The size of one transaction.", NUMBER(BYTES, 1, FW_BLOCK),
	 AT(pod_workload, size), DEFAULT(FW_BLOCK)},
	{TRANSFERS, "span", "The memory to cover; each sender wraps in its own slice of it.",
	 NUMBER(SIZE, 1, FW_MAX_MEMORY), AT(pod_workload, span)},
	{TRANSFERS, "burst",
	 "The most transactions that go to one target before the next has its turn.",
	 NUMBER(COUNT, 1, FW_LONGEST_RUN), AT(pod_workload, burst)},

	{WORKLOAD(ATOMIC), "op", "The atomic operation.", CHOICE("operation", fw_atomic_words),
	 AT(pod_workload, op), DEFAULT(FW_ATOMIC_ADD)},
	{WORKLOAD(ATOMIC), "value", "The operand; a negative one is in two's complement.",
	 TYPE(OPERAND), AT(pod_workload, value), DEFAULT(1)},
	{WORKLOAD(ATOMIC), "compare", "Required for cas, and only for it.", TYPE(OPERAND),
	 AT(pod_workload, compare)},
	{WORKLOAD(ATOMIC), "width", "The width of the operand, in bits.", TYPE(WIDTH),
	 AT(pod_workload, width), DEFAULT(64)},
	{WORKLOAD(ATOMIC), "count", "The operations for each sender, target and run.",
	 NUMBER(COUNT, 1, UINT64_C(1000000000000)), OR_UNLIMITED, AT(pod_workload, count),
	 DEFAULT(FW_UNLIMITED)},

	{WORKLOAD(TRACE), "file", "A capture or JSON lines; - is standard input.", TYPE(STREAM),
	 AT(pod_workload, trace.file), REQUIRED},
	{WORKLOAD(TRACE), "timing", "Whether to keep the gaps between the file's requests.",
	 CHOICE("timing", timing_words), AT(pod_workload, trace.recorded), DEFAULT(false)},
	{WORKLOAD(TRACE), "output", "Where to write the outcome.", TYPE(STREAM),
	 AT(pod_workload, trace.output)},
	{WORKLOAD(TRACE), "expect", "A golden file to compare the outcome with.", TYPE(STREAM),
	 AT(pod_workload, trace.expect)},
	{WORKLOAD(TRACE), "raw", "A link, into whose `to` end the capture's frames go.",
	 TYPE(TEXT)},
	{WORKLOAD(TRACE), "from", "Who sends a capture that has no flits.", TYPE(ACCELERATORS)},
	{WORKLOAD(TRACE), "to", "Who receives a capture that has no flits.", TYPE(ACCELERATORS)},

	{COLLECTIVES, "members", "In rank order: by default all but hosts and external nodes.",
	 TYPE(ACCELERATORS), AT(pod_workload, from)},
	{COLLECTIVES, "algorithm", "Whether the switches do the work, or the members in a ring.",
	 CHOICE("algorithm", fw_algorithm_words), AT(pod_workload, collective.algorithm),
	 DEFAULT(FW_ALGORITHM_SWITCH)},
	{COLLECTIVES, "root", "A member's name or rank; by default rank 0.", TYPE(NAME)},
	{COLLECTIVES, "dtype", "The type of the elements: by default the input's, or else fp32.",
	 CHOICE("dtype", fw_dtype_names), AT(pod_workload, collective.dtype), DEFAULT(FW_DTYPES)},
	{COLLECTIVES, "op", "The reduction.", CHOICE("operation", fw_reduce_op_names),
	 AT(pod_workload, collective.op), DEFAULT(FW_OP_SUM)},
	{COLLECTIVES, "rounding", "How results are rounded.", CHOICE("rounding", fw_rounding_names),
	 AT(pod_workload, collective.rounding), DEFAULT(FW_ROUND_NEAREST)},
	{COLLECTIVES, "count", "The number of elements; by default the input tells it.",
	 NUMBER(COUNT, 0, FW_MAX_COLLECTIVE_BYTES), AT(pod_workload, collective.count),
	 DEFAULT(FW_COUNT_OF_INPUT)},
	{COLLECTIVES, "input", "Each member's input; {rank} stands for its rank.", TYPE(PATH),
	 AT(pod_workload, collective.input)},
	{COLLECTIVES, "output", "Each member's result; {rank} stands for its rank.", TYPE(PATH),
	 AT(pod_workload, collective.output)},
	{COLLECTIVES, "in_place", "Whether input and output share a buffer.", TYPE(FLAG),
	 AT(pod_workload, collective.in_place), DEFAULT(false)},

	{TRAFFIC | COLLECTIVES, "address", "Where it starts in each accelerator's memory.",
	 NUMBER(ADDRESS, 0, FW_MAX_ADDRESS), AT(pod_workload, address)},
	{TRAFFIC, "window", "The requests outstanding for each sender.", NUMBER(COUNT, 1, FW_TAGS),
	 OR_UNLIMITED, AT(pod_workload, window), DEFAULT(FW_UNLIMITED)},
	{FW_IN_WORKLOADS, "vc", "The virtual channel.", NUMBER(COUNT, 0, FW_CHANNELS - 1),
	 AT(pod_workload, vc), DEFAULT(0)},
	{FW_IN_WORKLOADS, "start", "Counted from when the links are up, or `after` has ended.",
	 NUMBER(TIME, 0, FW_MAX_TIME), AT(pod_workload, start), DEFAULT(0)},
	{FW_IN_WORKLOADS, "after", "A workload that must end first.", TYPE(NAME)},
	{FW_IN_WORKLOADS, "repeat", "The runs that are measured.", NUMBER(COUNT, 1, 1000000000),
	 AT(pod_workload, repeat), DEFAULT(1)},
	{FW_IN_WORKLOADS, "warmup", "The runs before the measured ones.",
	 NUMBER(COUNT, 0, 1000000000), AT(pod_workload, warmup), DEFAULT(0)},
	{FW_IN_WORKLOADS, "timeout", "Of one transaction: by default 2 x `lifetime` + `outage`.",
	 NUMBER(TIME, 1, FW_MAX_TIME), AT(pod_workload, timeout)},

	{FW_IN_FAULTS, "at", "Counted from when the links are up.", NUMBER(TIME, 0, FW_MAX_TIME),
	 AT(pod_fault, at), REQUIRED},
	{NODE_ONLY_FAULTS | FAULT(DRAIN) | FAULT(RESTORE), "node", "The nodes that it happens to.",
	 TYPE(NODES), .subject = true},
	{FW_IN_FAULTS & ~(NODE_ONLY_FAULTS | FAULT(REKEY)), "link", "The links that it happens to.",
	 TYPE(NODES), .subject = true},
	{FAULT(REKEY), "vpod", "The vpod that takes new keys.", TYPE(NAME), .subject = true},
	{FW_IN_FAULTS, "do", "What happens.", CHOICE("fault", fw_action_words),
	 AT(pod_fault, action), SELECTOR},
	{FAULT(FOLD), "factor", "2 or 0.5 for half the rate, 4 or 0.25 for a quarter, 1 for all.",
	 TYPE(FACTOR), AT(pod_fault, factor), REQUIRED},
	{FAULT(IMPAIR), "impair", "It replaces the link's; {} makes the link clean.",
	 OBJECT(FW_IN_IMPAIR), AT(pod_fault, impairment), REQUIRED},
	{FAULT(REKEY), "key_file", "It replaces the vpod's.", TYPE(PATH), AT(pod_fault, key_file)},
	{FAULT(REKEY), "switch_key_file", "It replaces the vpod's.", TYPE(PATH),
	 AT(pod_fault, switch_key_file)},
};

const struct fw_pod_key *
fw_next_key(uint64_t objects, const struct fw_pod_key *key)
{
	for (key = key != NULL ? key + 1 : keys; key < keys + FW_COUNT(keys); key++)
		if (key->objects & objects)
			return key;
	return NULL;
}

const struct fw_pod_key *
fw_find_key(uint64_t objects, const char *name)
{
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(objects, key)) != NULL;)
		if (strcmp(key->name, name) == 0)
			return key;
	return NULL;
}

const struct fw_pod_key *
fw_selector_key(uint64_t objects)
{
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(objects, key)) != NULL;)
		if (key->selector)
			return key;
	return NULL;
}
