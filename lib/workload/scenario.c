/* SPDX-License-Identifier: Apache-2.0 */
/* Adds faults to a scenario and sizes its collectives, on the caller's thread. */
#include "workload/scenario.h"

#include "base/units.h"

void
fw_scenario_add_fault(struct fw_scenario *scenario, struct fw_pod_fault fault)
{
	uint32_t place = scenario->fault_count;

	scenario->faults =
		fw_grow(scenario->faults, scenario->fault_count++, sizeof(*scenario->faults));
	for (; place > 0 && scenario->faults[place - 1].at > fault.at; place--)
		scenario->faults[place] = scenario->faults[place - 1];
	scenario->faults[place] = fault;
}

char *
fw_rank_path(const char *pattern, uint32_t rank)
{
	return fw_fill_in(pattern, FW_RANK_MARK, fw_count_text(rank).text);
}

static uint64_t
part_bytes(const struct fw_pod_workload *workload)
{
	return workload->collective.count * fw_dtype_size(workload->collective.dtype);
}

uint64_t
fw_workload_input_bytes(const struct fw_pod_workload *workload)
{
	return part_bytes(workload) *
	       fw_collective_input_parts(workload->collective.type, workload->from.count);
}

uint64_t
fw_workload_output_bytes(const struct fw_pod_workload *workload)
{
	return part_bytes(workload) *
	       fw_collective_output_parts(workload->collective.type, workload->from.count);
}

uint64_t
fw_workload_buffer_bytes(const struct fw_pod_workload *workload)
{
	const uint64_t input = fw_workload_input_bytes(workload);
	const uint64_t output = fw_workload_output_bytes(workload);

	return FW_MAX(input, output);
}
