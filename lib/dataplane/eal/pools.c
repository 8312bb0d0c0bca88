/* SPDX-License-Identifier: Apache-2.0 */
/* Sizes and makes the frame pools, on the main thread before the run. */
#include "dataplane/eal/pools.h"

#include "dataplane/eal/frames.h"

/* For DPDK itself, and the mempools' caches. */
#define BASE_MEMORY ((size_t)32 << 20)

static unsigned int
domain_of_end(const struct fw_dataplane *dataplane, const struct fw_pod_link *link,
	      unsigned int side)
{
	const struct fw_placement *placement = &dataplane->placement;

	return placement->domain_of[fw_placement_worker(placement, dataplane->pod, link, side)];
}

static void
want_queues(const struct fw_dataplane *dataplane, struct fw_device *device)
{
	cpu_set_t workers;

	CPU_ZERO(&workers);
	for (uint32_t i = 0; i < device->user_count; i++)
		CPU_SET(fw_placement_worker(&dataplane->placement, dataplane->pod,
					    device->users[i].link, device->users[i].side),
			&workers);
	fw_device_want_queues(device, CPU_COUNT(&workers));
}

/* Of each pool, but for its ends. Any thread may hold any pool's frames, and so may any queue. */
static struct fw_frame_demand
frame_demand(const struct fw_wiring *wiring, uint32_t threads)
{
	struct fw_frame_demand demand = {.threads = threads};

	for (uint32_t i = 0; i < wiring->device_count; i++) {
		demand.queues += wiring->devices[i]->queue_count;
		demand.dma |= wiring->devices[i]->uses_dma;
	}
	return demand;
}

/* Workers are placed only once DPDK has started, so this allows for the worst placement. */
size_t
fw_pools_memory(const struct fw_dataplane *dataplane, const cpu_set_t *allowed)
{
	const struct fw_wiring *wiring = &dataplane->wiring;
	const uint32_t threads = dataplane->options.embedded
					 ? 1
					 : FW_MIN(wiring->end_count, (uint32_t)CPU_COUNT(allowed));
	const int domains = __builtin_popcountll(fw_numa_domains(&dataplane->numa, allowed));
	struct fw_frame_demand demand;
	size_t memory = 0;

	for (uint32_t i = 0; i < wiring->device_count; i++) {
		fw_device_want_queues(wiring->devices[i], threads);
		memory += fw_device_memory(wiring->devices[i]);
	}
	demand = frame_demand(wiring, threads);
	memory += (domains - 1) * fw_mbuf_frames_memory(&demand);
	demand.ends = wiring->end_count;
	memory += fw_mbuf_frames_memory(&demand);
	/* An eighth more, since objects do not cross pages. */
	return BASE_MEMORY + memory + memory / 8;
}

int
fw_pools_create(struct fw_dataplane *dataplane, struct fw_error *error)
{
	const struct fw_pod *pod = dataplane->pod;
	uint32_t ends[FW_MOST_DOMAINS] = {0};
	struct fw_frame_demand demand;

	if (dataplane->has_heap_frames) {
		dataplane->frames[0] = fw_heap_frames_create();
		return 0;
	}
	for (uint32_t i = 0; i < dataplane->wiring.device_count; i++)
		want_queues(dataplane, dataplane->wiring.devices[i]);
	for (uint32_t end = 0; end < 2 * pod->link_count; end++) {
		if (fw_pod_is_local(pod, dataplane->options.local,
				    pod->links[end / 2].nodes[end % 2]))
			ends[domain_of_end(dataplane, &pod->links[end / 2], end % 2)]++;
	}
	demand = frame_demand(&dataplane->wiring, dataplane->placement.worker_count);
	for (; demand.domain < FW_MOST_DOMAINS; demand.domain++) {
		demand.ends = ends[demand.domain];
		if (demand.ends > 0 && (dataplane->frames[demand.domain] =
						fw_mbuf_frames_create(&demand, error)) == NULL)
			return -1;
	}
	return 0;
}

struct fw_frame_pool *
fw_pools_frames(const struct fw_dataplane *dataplane, const struct fw_end *end)
{
	return dataplane->frames[domain_of_end(dataplane, end->config, end->side)];
}

void
fw_pools_free(struct fw_dataplane *dataplane)
{
	for (unsigned int domain = 0; domain < FW_MOST_DOMAINS; domain++) {
		if (dataplane->frames[domain] != NULL)
			(dataplane->has_heap_frames
				 ? fw_heap_frames_destroy
				 : fw_mbuf_frames_destroy)(dataplane->frames[domain]);
	}
}
