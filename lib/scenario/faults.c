/* SPDX-License-Identifier: Apache-2.0 */
/* Turns scheduled faults into calls of the administration API, on the control thread. */
#include "scenario/faults.h"

#include "base/units.h"
#include "runtime/admin.h"

static const enum fw_cable_state cable_after[] = {
	[FW_ACTION_DOWN] = FW_CABLE_UNPLUGGED,
	[FW_ACTION_SILENCE] = FW_CABLE_SILENT,
	[FW_ACTION_UP] = FW_CABLE_CONNECTED,
};

static struct fw_rekey
rekey_of(const struct fw_pod_fault *fault)
{
	return (struct fw_rekey){fault->vpod, fault->key_file, fault->switch_key_file};
}

int
fw_fault_apply(struct fw_runtime *runtime, const struct fw_pod_fault *fault, struct fw_error *error)
{
	const struct fw_rekey rekey = rekey_of(fault);

	switch (fault->action) {
	case FW_ACTION_DOWN:
	case FW_ACTION_SILENCE:
	case FW_ACTION_UP:
		fw_admin_set_cable(runtime, fault->link, cable_after[fault->action]);
		break;
	case FW_ACTION_DRAIN:
	case FW_ACTION_RESTORE:
		if (fault->link != FW_NONE)
			fw_admin_drain_link(runtime, fault->link, fault->action == FW_ACTION_DRAIN);
		else
			fw_admin_drain_node(runtime, fault->node, fault->action == FW_ACTION_DRAIN);
		break;
	case FW_ACTION_FOLD:
		fw_admin_fold_link(runtime, fault->link, fault->factor);
		break;
	case FW_ACTION_IMPAIR:
		fw_admin_impair_link(runtime, fault->link, &fault->impairment);
		break;
	case FW_ACTION_CRASH:
		fw_admin_crash_node(runtime, fault->node);
		break;
	case FW_ACTION_STALL:
		fw_admin_stall_node(runtime, fault->node);
		break;
	case FW_ACTION_RESTART:
		return fw_admin_restart_node(runtime, fault->node, error);
	case FW_ACTION_REKEY:
		return fw_admin_rekey(runtime, &rekey, error);
	}
	return 0;
}

int
fw_faults_check_keys(const struct fw_pod *pod, const bool *local, struct fw_error *error)
{
	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		const struct fw_rekey rekey = rekey_of(&pod->scenario->faults[index]);

		if (fw_rekey_names_files(&rekey) && fw_keyring_check(pod, local, &rekey, error) < 0)
			return -1;
	}
	return 0;
}

static bool
returns_before(const struct fw_faults *faults, uint32_t node, fw_time deadline)
{
	const struct fw_runtime *runtime = faults->runtime;

	for (uint32_t index = faults->done; index < runtime->pod->scenario->fault_count; index++) {
		const struct fw_pod_fault *fault = &runtime->pod->scenario->faults[index];

		if (fault->node == node &&
		    (fault->action == FW_ACTION_RESTART ||
		     (fault->action == FW_ACTION_RESTORE && !runtime->crashed[node])))
			return runtime->began_at + fault->at < deadline;
	}
	return false;
}

/* The workloads wait for an accelerator that will come back, and go on without any other. */
static void
review(struct fw_faults *faults, fw_time deadline)
{
	struct fw_runtime *runtime = faults->runtime;
	bool is_any_left = runtime->options.serve;

	fw_admin_survey(runtime);
	faults->topology_version = runtime->topology_version;
	faults->awaited_count = 0;
	for (uint32_t node = 0; node < runtime->pod->node_count; node++) {
		const bool halted = runtime->crashed[node] || runtime->stalled[node];

		faults->awaited[node] = halted && returns_before(faults, node, deadline);
		faults->awaited_count += faults->awaited[node];
		if (halted && !faults->awaited[node] && node < runtime->pod->accelerator_count)
			fw_scheduler_give_up(faults->scheduler, node);
		is_any_left |= runtime->contexts_of[node] != NULL &&
			       (!runtime->crashed[node] || faults->awaited[node]);
	}
	/* A process whose nodes have all crashed cannot judge what the others achieve. */
	if (!is_any_left && !runtime->is_stopping)
		fw_runtime_stop(runtime);
	if (!is_any_left || faults->repairs > 0 || faults->by_hand)
		return;
	for (uint32_t accelerator = 0; accelerator < runtime->pod->accelerator_count;
	     accelerator++) {
		if (runtime->peers.cut_off[accelerator])
			fw_scheduler_give_up(faults->scheduler, accelerator);
	}
}

void
fw_faults_init(struct fw_faults *faults, struct fw_runtime *runtime, struct fw_scheduler *scheduler)
{
	const struct fw_pod *pod = runtime->pod;

	*faults = (struct fw_faults){.runtime = runtime, .scheduler = scheduler};
	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[index];

		faults->repairs += fw_fault_repairs(fault);
		if (fault->at == 0 && (fw_fault_kills_link(fault) || fault->action == FW_ACTION_UP))
			fw_admin_preset_cable(runtime, fault->link, cable_after[fault->action]);
	}
	review(faults, FW_NEVER);
}

/* It has never been up, so its ends have nothing to report, and the switches know already. */
static void
log_down_at_start(struct fw_runtime *runtime, uint32_t link)
{
	struct fw_event converged;

	fw_admin_log(runtime, FW_EVENT_LINK_DOWN, FW_NONE, link, "");
	if (fw_convergence_is_reached(&runtime->convergence, link, true, &converged)) {
		converged.at = runtime->now;
		fw_event_log_add(&runtime->log, &converged);
	}
}

static void
inject(struct fw_faults *faults, const struct fw_pod_fault *fault)
{
	struct fw_error error;

	if (fw_fault_repairs(fault)) {
		faults->repairs--;
		faults->repaired_at = faults->runtime->now;
	}
	if (fw_fault_apply(faults->runtime, fault, &error) < 0 && faults->failure.text[0] == '\0')
		fw_fail(&faults->failure, "the fault at %s could not be carried out: %s",
			fw_time_text(fault->at).text, error.text);
	if (fault->at == 0 && fw_fault_kills_link(fault))
		log_down_at_start(faults->runtime, fault->link);
}

static fw_time
next_due(const struct fw_faults *faults)
{
	const struct fw_runtime *runtime = faults->runtime;

	return runtime->began_at == FW_NEVER || faults->done == runtime->pod->scenario->fault_count
		       ? FW_NEVER
		       : runtime->began_at + runtime->pod->scenario->faults[faults->done].at;
}

fw_time
fw_faults_update(struct fw_faults *faults, fw_time deadline)
{
	struct fw_runtime *runtime = faults->runtime;
	bool has_changed = faults->topology_version != runtime->topology_version;

	faults->by_hand |= has_changed;
	for (; next_due(faults) <= runtime->now; has_changed = true)
		inject(faults, &runtime->pod->scenario->faults[faults->done++]);
	if (has_changed || (faults->awaited_count > 0 && deadline != FW_NEVER))
		review(faults, deadline);
	return next_due(faults);
}
