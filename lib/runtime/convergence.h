/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Notices when all switch cores of this process avoid a link, or all use it again. For the holder
 * of the runtime's lock.
 */
#pragma once

#include "base/event.h"
#include "runtime/context.h"

struct fw_link_views {
	bool *avoided; /* for each of `cores`; NULL until one has steered */
	fw_time last_at;
	uint32_t last_node;
};

struct fw_convergence {
	const struct fw_pod *pod;
	struct fw_context *const *cores; /* the contexts that are switch cores */
	uint32_t core_count;
	uint32_t component[FW_MAX_NODES]; /* equal for switches that can hear each other */
	struct fw_link_views *links;	  /* by link */
};

void fw_convergence_init(struct fw_convergence *convergence, const struct fw_pod *pod,
			 struct fw_context *const *contexts, uint32_t count);
void fw_convergence_free(struct fw_convergence *convergence);

/* Works out who can hear whom. `dead` is by link, and `crashed` by node. */
void fw_convergence_survey(struct fw_convergence *convergence, const bool *dead,
			   const bool *crashed);

/* A node has restarted, and so uses every link until it hears otherwise. */
void fw_convergence_forget(struct fw_convergence *convergence, uint32_t node);

/* If every core that can hear of the link has this view of it: true, and fills in `converged`. */
bool fw_convergence_is_reached(const struct fw_convergence *convergence, uint32_t link,
			       bool avoided, struct fw_event *converged);

/* Takes the FW_EVENT_STEERED of one core, and then does the same for its new view. */
bool fw_convergence_note(struct fw_convergence *convergence, const struct fw_context *context,
			 const struct fw_event *steered, struct fw_event *converged);
