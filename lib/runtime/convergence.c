/* SPDX-License-Identifier: Apache-2.0 */
#include "runtime/convergence.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

void
fw_convergence_init(struct fw_convergence *convergence, const struct fw_runtime *runtime)
{
	const struct fw_pod *pod = runtime->pod;
	uint32_t first = 0;

	while (first < runtime->context_count &&
	       runtime->contexts[first]->config->kind != FW_NODE_SWITCH)
		first++;
	*convergence = (struct fw_convergence){
		.pod = pod,
		.cores = runtime->contexts + first,
		.core_count = runtime->context_count - first,
		.island = fw_calloc(pod->node_count, sizeof(*convergence->island)),
		.links = fw_calloc(pod->link_count, sizeof(*convergence->links)),
	};
}

void
fw_convergence_free(struct fw_convergence *convergence)
{
	for (uint32_t link = 0; link < convergence->pod->link_count; link++)
		free(convergence->links[link].avoided);
	free(convergence->links);
	free(convergence->island);
}

static uint32_t
find_root(uint32_t *parents, uint32_t node)
{
	while (parents[node] != node)
		node = parents[node] = parents[parents[node]];
	return node;
}

void
fw_convergence_survey(struct fw_convergence *convergence, const bool *dead, const bool *crashed)
{
	const struct fw_pod *pod = convergence->pod;
	uint32_t *island = convergence->island;

	for (uint32_t node = 0; node < pod->node_count; node++)
		island[node] = node;
	for (uint32_t link = 0; link < pod->link_count; link++) {
		const uint32_t *nodes = pod->links[link].nodes;

		if (!dead[link] && !crashed[nodes[0]] && !crashed[nodes[1]] &&
		    FW_MIN(nodes[0], nodes[1]) >= pod->accelerator_count) {
			const uint32_t root = find_root(island, nodes[0]);

			island[find_root(island, nodes[1])] = root;
		}
	}
	for (uint32_t node = 0; node < pod->node_count; node++)
		island[node] = find_root(island, node);
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (crashed[node])
			island[node] = FW_NONE;
	}
}

void
fw_convergence_forget(struct fw_convergence *convergence, uint32_t node)
{
	for (uint32_t core = 0; core < convergence->core_count; core++) {
		if (convergence->cores[core]->config != &convergence->pod->nodes[node])
			continue;
		for (uint32_t link = 0; link < convergence->pod->link_count; link++) {
			if (convergence->links[link].avoided != NULL)
				convergence->links[link].avoided[core] = false;
		}
	}
}

static bool
can_hear(const struct fw_convergence *convergence, uint32_t core, uint32_t link)
{
	const uint32_t *island = convergence->island, *nodes = convergence->pod->links[link].nodes;
	const uint32_t own = island[convergence->cores[core]->config - convergence->pod->nodes];

	return own != FW_NONE && (own == island[nodes[0]] || own == island[nodes[1]]);
}

bool
fw_convergence_is_reached(const struct fw_convergence *convergence, uint32_t link, bool avoided,
			  struct fw_event *converged)
{
	const struct fw_link_views *views = &convergence->links[link];

	if (views->avoided == NULL)
		return false;
	for (uint32_t core = 0; core < convergence->core_count; core++) {
		if (views->avoided[core] != avoided && can_hear(convergence, core, link))
			return false;
	}
	*converged = (struct fw_event){
		.at = views->last_at,
		.kind = FW_EVENT_CONVERGED,
		.node = views->last_node,
		.link = link,
		.value = avoided,
	};
	snprintf(converged->cause, sizeof(converged->cause), "every switch %s it",
		 avoided ? "avoids" : "uses");
	return true;
}

bool
fw_convergence_note(struct fw_convergence *convergence, const struct fw_context *context,
		    const struct fw_event *steered, struct fw_event *converged)
{
	struct fw_link_views *views = &convergence->links[steered->link];
	uint32_t core = 0;

	while (convergence->cores[core] != context)
		core++;
	if (views->avoided == NULL)
		views->avoided = fw_calloc(convergence->core_count, sizeof(*views->avoided));
	views->avoided[core] = steered->value != 0;
	if (steered->at >= views->last_at) {
		views->last_at = steered->at;
		views->last_node = steered->node;
	}
	return can_hear(convergence, core, steered->link) &&
	       fw_convergence_is_reached(convergence, steered->link, views->avoided[core],
					 converged);
}
