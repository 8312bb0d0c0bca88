/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds what a pod file changes in a running pod, and whether that can be done without a restart,
 * on a management thread.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "pod/pod.h"

/* A running pod keeps every link that it started with. */
struct fw_running_pod {
	const struct fw_pod *pod;
	const bool *removed;	 /* by link */
	const json_t *exported;	 /* of the file that was applied last */
	fw_time longest_timeout; /* of a link, at the start: it sets the tags' time-wait */
};

struct fw_reload_plan {
	json_t *exported;
	json_t *changes;	/* in words */
	uint32_t *counterparts; /* by running link: the file's, or FW_NONE if it has none */
	struct fw_id_set moved; /* accelerators that change vpod */
	bool changes_keys;
};

/*
 * Only what is known to be safe may differ, so a key needs a restart unless its row in
 * config/keys.c says otherwise. Call fw_reload_plan_free() whatever it returns.
 */
int fw_reload_plan_make(struct fw_reload_plan *plan, const struct fw_running_pod *running,
			const struct fw_pod *fresh, struct fw_error *error);
void fw_reload_plan_free(struct fw_reload_plan *plan);
