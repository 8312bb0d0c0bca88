/* SPDX-License-Identifier: Apache-2.0 */
/* Builds a pod with one switch, on the test's thread. */
#include "dataplane/star.h"

#include <stdio.h>
#include <string.h>

struct star *
star_of(uint32_t accelerators, uint32_t switch_cores)
{
	static struct star star;

	memset(&star, 0, sizeof(star));
	star.pod.nodes = star.nodes;
	star.pod.node_count = accelerators + 1;
	star.pod.accelerator_count = accelerators;
	star.pod.links = star.links;
	star.pod.link_count = accelerators;
	for (uint32_t i = 0; i < accelerators; i++) {
		snprintf(star.nodes[i].name, sizeof(star.nodes[i].name), "gpu%u", i);
		snprintf(star.link_names[i], sizeof(star.link_names[i]), "gpu%u:sw0", i);
		star.nodes[i].cores = 1;
		star.links[i] = (struct fw_pod_link){
			.name = star.link_names[i],
			.nodes = {i, accelerators},
			.mtu = FW_DEFAULT_MTU,
			.channel = i,
		};
	}
	star.nodes[accelerators] =
		(struct fw_pod_node){.name = "sw0", .kind = FW_NODE_SWITCH, .cores = switch_cores};
	return &star;
}

void
assert_mentions(const char *text, const char *part)
{
	if (strstr(text, part) == NULL)
		fail_msg("\"%s\" is not in \"%s\"", part, text);
}
