/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The stages that a burst passes before it is routed, on the worker of the core that received it. A
 * stage is one file, and one row in the table here.
 */
#pragma once

#include "switch/switch.h"

#define FW_STAGE_FUNCTIONS(X)                         \
	X(FW_STAGE_FILTER, fw_stage_filter)           \
	X(FW_STAGE_CLASSIFY, fw_stage_classify)       \
	X(FW_STAGE_COLLECTIVES, fw_stage_collectives) \
	X(FW_STAGE_MIRROR, fw_stage_mirror)

/*
 * A stage may change headers, and take transactions out of the burst to dispose of them itself. A
 * burst has runs (ualink/tl/run.h); a stage that must tell their transactions apart splits them.
 */
#define FW_DECLARE_STAGE(kind, function)                                             \
	void function(const struct fw_pod_stage *stage, struct fw_switch_core *core, \
		      struct fw_txn_list *burst);
FW_STAGE_FUNCTIONS(FW_DECLARE_STAGE)

/* Comes before the stages, in a pod with vpods: refuses the requests that would leave theirs. */
void fw_keep_within_vpods(struct fw_switch_core *core, struct fw_txn_list *burst);

extern const struct fw_engine_host fw_switch_as_host;

/* Whether a filter denies such requests anywhere in `bytes` from the address on. */
bool fw_filter_denies_any(const struct fw_pod_stage *stage, const struct fw_txn_header *request,
			  uint64_t bytes);

void fw_pipeline_run(const struct fw_pipeline *pipeline, struct fw_switch_core *core,
		     struct fw_txn_list *burst);

/* A response matches as its request would, but for command and address, which it lacks. */
bool fw_match_holds(const struct fw_match *match, const struct fw_txn_header *header);

/* Likewise, for only the ends and the channel, which all of a run share. */
bool fw_match_holds_for_flow(const struct fw_match *match, const struct fw_txn_header *header);

/* From its address on. The two operands of a compare-and-swap are for the same bytes. */
unsigned int fw_bytes_named_by(const struct fw_txn_header *request);

/* Gives it the class of the first of a `classify` stage's rules that matches, if any does. */
void fw_classify(const struct fw_pod_stage *stage, struct fw_txn_header *header);
