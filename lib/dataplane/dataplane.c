/* SPDX-License-Identifier: Apache-2.0 */
/* Sets a dataplane up and takes it down, on the main thread before and after the run. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fatal.h"
#include "dataplane/eal/eal.h"
#include "dataplane/eal/frames.h"
#include "dataplane/ports/traffic.h"
#include "dataplane/shm/end.h"
#include "dataplane/state.h"
#include "dataplane/workers/pipe.h"
#include "files/paths.h"

/* For DPDK itself, and the mempools' caches. */
#define BASE_MEMORY ((size_t)32 << 20)
#define LEAST_MAPPED_BYTES (128 << 10)
/* For DPDK, the cores, and outputs. */
#define SPARE_DESCRIPTORS 128
/* A port's last frames are lost if it closes before the NIC or the memif peer has read them. */
#define PORT_LINGER_US 20000

/* With `leave_absent`, a device that is not there is left for DPDK to fail on, and explain. */
static int
plan_and_check(struct fw_wiring *wiring, cpu_set_t *allowed, const struct fw_pod *pod,
	       const bool *local, bool leave_absent, struct fw_error *error)
{
	if (fw_wiring_plan(wiring, pod, local, error) < 0 || fw_cpus_allowed(allowed, error) < 0 ||
	    fw_placement_check(pod, local, allowed, error) < 0)
		return -1;
	for (uint32_t i = 0; i < wiring->device_count; i++) {
		if (fw_device_check(wiring->devices[i], error) < 0 &&
		    !(leave_absent && wiring->devices[i]->absent))
			return -1;
	}
	return 0;
}

int
fw_dataplane_check(const struct fw_pod *pod, const bool *local, struct fw_error *error)
{
	struct fw_wiring wiring;
	cpu_set_t allowed;
	int result = plan_and_check(&wiring, &allowed, pod, local, false, error);

	fw_wiring_free(&wiring);
	return result;
}

static int
reserve_descriptors(const struct fw_dataplane *dataplane, struct fw_error *error)
{
	uint64_t needed =
		dataplane->wiring.shared_end_count * FW_SHARED_END_DESCRIPTORS + SPARE_DESCRIPTORS;
	struct rlimit limit;

	for (uint32_t node = 0; node < dataplane->pod->node_count; node++)
		needed += fw_pod_is_local(dataplane->pod, dataplane->options.local, node);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < needed)
		return fw_fail(
			error,
			"%u links to other processes need %ju open files, but the limit is %ju; "
			"raise `ulimit -n`",
			dataplane->wiring.shared_end_count, (uintmax_t)needed,
			(uintmax_t)limit.rlim_cur);
	return 0;
}

/* A process with no link in shared memory connects to no other, so any number of copies may run. */
static int
claim_nodes(struct fw_dataplane *dataplane, struct fw_error *error)
{
	const struct fw_pod *pod = dataplane->pod;

	if (dataplane->wiring.shared_end_count == 0)
		return 0;
	if (reserve_descriptors(dataplane, error) < 0 ||
	    fw_rendezvous_init(&dataplane->rendezvous, pod, error) < 0)
		return -1;
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (fw_pod_is_local(pod, dataplane->options.local, node) &&
		    fw_claim_node(fw_fifo_push(&dataplane->claims), &dataplane->rendezvous,
				  pod->nodes[node].name, error) < 0)
			return -1;
	}
	return 0;
}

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
	cpu_set_t workers = {0};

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
static size_t
dpdk_memory(const struct fw_dataplane *dataplane, const cpu_set_t *allowed)
{
	const struct fw_wiring *wiring = &dataplane->wiring;
	const uint32_t threads = dataplane->options.embedded
					 ? 1
					 : FW_MIN(wiring->end_count, (uint32_t)CPU_COUNT(allowed));
	const int domains = __builtin_popcountll(fw_numa_domains(&dataplane->numa, allowed));
	struct fw_frame_demand demand;
	size_t memory;

	for (uint32_t i = 0; i < wiring->device_count; i++)
		fw_device_want_queues(wiring->devices[i], threads);
	demand = frame_demand(wiring, threads);
	memory = demand.queues * FW_QUEUE_MEMORY + (domains - 1) * fw_mbuf_frames_memory(&demand);
	demand.ends = wiring->end_count;
	memory += fw_mbuf_frames_memory(&demand);
	/* An eighth more, since objects do not cross pages. */
	return BASE_MEMORY + memory + memory / 8;
}

static int
create_pools(struct fw_dataplane *dataplane, struct fw_error *error)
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

static int
start_dpdk(struct fw_dataplane *dataplane, const cpu_set_t *allowed, cpu_set_t *chosen,
	   struct fw_error *error)
{
	const struct fw_wiring *wiring = &dataplane->wiring;
	struct fw_eal_request request = {
		.cpus = *allowed,
		.memory = dpdk_memory(dataplane, allowed),
		.pci_devices = fw_calloc(wiring->device_count, sizeof(char *)),
		.embedded = dataplane->options.embedded,
		.telemetry = dataplane->options.telemetry,
		.user_arguments = dataplane->options.eal_arguments,
		.user_argument_count = dataplane->options.eal_argument_count,
	};
	int result;

	for (uint32_t i = 0; i < wiring->device_count; i++) {
		if (wiring->devices[i]->kind == &fw_pci_kind)
			request.pci_devices[request.pci_device_count++] = wiring->devices[i]->name;
	}
	result = fw_eal_start(&request, chosen, error);
	free(request.pci_devices);
	return result;
}

static int
open_devices(struct fw_dataplane *dataplane, struct fw_error *error)
{
	const struct fw_wiring *wiring = &dataplane->wiring;
	struct fw_memif_gate *gate = &dataplane->memif_gate;

	/* Other drivers may need the interrupt thread to start, and the memif gate takes it. */
	for (uint32_t i = 0; i < wiring->device_count; i++) {
		if (!wiring->devices[i]->memif.is_used &&
		    fw_device_open(wiring->devices[i], &dataplane->claims, error) < 0)
			return -1;
	}
	if (fw_memif_gate_init(gate, wiring->devices, wiring->device_count, error) < 0)
		return -1;
	for (uint32_t i = 0; i < gate->count; i++) {
		if (fw_device_open(gate->ports[i], &dataplane->claims, error) < 0)
			return -1;
	}
	return 0;
}

/* In another's process, DPDK starts only for ports, and the thread keeps its affinity. */
static int
start_embedded(struct fw_dataplane *dataplane, const cpu_set_t *allowed, cpu_set_t *chosen,
	       struct fw_error *error)
{
	static atomic_flag started = ATOMIC_FLAG_INIT;
	int result;

	dataplane->has_heap_frames = dataplane->wiring.device_count == 0;
	if (dataplane->has_heap_frames)
		return 0;
	/* DPDK takes whole MiB, and a memif's rings are smaller. */
	if (fw_check_file_size(dpdk_memory(dataplane, allowed) + (1 << 20), error) < 0)
		return -1;
	if (atomic_flag_test_and_set(&started))
		return fw_fail(error, "a process can open links that have \"ports\" only once");
	result = start_dpdk(dataplane, allowed, chosen, error);
	sched_setaffinity(0, sizeof(*allowed), allowed);
	return result;
}

static int
set_up(struct fw_dataplane *dataplane, struct fw_error *error)
{
	const struct fw_pod *pod = dataplane->pod;
	const bool *local = dataplane->options.local, embedded = dataplane->options.embedded;
	cpu_set_t allowed, chosen = {0};
	bool user_chose;

	if (!embedded) {
		fw_limit_raise(RLIMIT_NOFILE);
		/* Left to itself it rises, and what a restart or a reload frees stays resident. */
		mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
		fw_numa_read(&dataplane->numa, FW_NUMA_FOLDER);
	}
	errno = 0;
	if (plan_and_check(&dataplane->wiring, &allowed, pod, local, true, error) < 0 ||
	    claim_nodes(dataplane, error) < 0 ||
	    (embedded ? start_embedded : start_dpdk)(dataplane, &allowed, &chosen, error) < 0)
		return -1;
	user_chose = CPU_COUNT(&chosen) > 0;
	if (user_chose && fw_placement_check(pod, local, &chosen, error) < 0)
		return -1;
	dataplane->placement = fw_placement_plan(pod, local, user_chose ? &chosen : &allowed,
						 &dataplane->numa, user_chose);
	if (create_pools(dataplane, error) < 0 || open_devices(dataplane, error) < 0)
		return -1;
	return fw_doorbell_init(&dataplane->control, 1, error);
}

struct opening {
	struct fw_dataplane *dataplane;
	struct fw_error *error;
	int result;
};

static void
try_to_set_up(void *argument)
{
	struct opening *opening = argument;

	opening->result = set_up(opening->dataplane, opening->error);
}

struct fw_dataplane *
fw_dataplane_open(struct fw_pod *pod, const struct fw_dataplane_options *options,
		  struct fw_error *error)
{
	struct fw_dataplane *dataplane = fw_calloc(1, sizeof(*dataplane));
	struct opening opening = {dataplane, error, -1};

	*dataplane = (struct fw_dataplane){
		.pod = pod,
		.options = *options,
		.claims = FW_FIFO_OF(struct fw_claim),
	};
	/* Nobody else could close what is open by then. */
	if (fw_try(try_to_set_up, &opening, error) < 0) {
		fw_dataplane_close(dataplane);
		fw_fatal("%s", error->text);
	}
	if (opening.result < 0) {
		const int cause = errno;

		fw_dataplane_close(dataplane);
		errno = cause;
		return NULL;
	}
	dataplane->origin = fw_kernel_time(CLOCK_REALTIME);
	dataplane->clock =
		options->embedded ? (struct fw_clock){.monotonic = true} : fw_clock_start();
	return dataplane;
}

static int
assign_contexts(struct fw_dataplane *dataplane, struct fw_error *error)
{
	const struct fw_runtime *runtime = dataplane->runtime;
	const uint32_t pairs = dataplane->options.stepped_pairs;
	const uint32_t count =
		pairs > 0 ? pairs * FW_STEPPED_PAIR : dataplane->placement.worker_count;
	uint32_t dealt[FW_STEPPED_PAIR] = {0};

	dataplane->cores = fw_calloc(count, sizeof(*dataplane->cores));
	while (dataplane->core_count < count) {
		if (fw_core_init(&dataplane->cores[dataplane->core_count++], dataplane->clock,
				 error) < 0)
			return -1;
	}
	for (uint32_t i = 0; i < runtime->context_count; i++) {
		struct fw_context *context = runtime->contexts[i];
		const enum fw_stepped_core kind = context->config->kind == FW_NODE_SWITCH
							  ? FW_CORE_OF_SWITCHES
							  : FW_CORE_OF_ACCELERATORS;
		const uint32_t core = pairs > 0 ? dealt[kind]++ % pairs * FW_STEPPED_PAIR + kind
						: dataplane->placement.worker_of[i];

		context->worker = core;
		fw_core_add_context(&dataplane->cores[core], context);
	}
	return 0;
}

static int
attach_end(struct fw_dataplane *dataplane, struct fw_end *end, struct fw_error *error)
{
	end->port.frames = dataplane->frames[domain_of_end(dataplane, end->config, end->side)];
	if (end->config->devices[end->side] != NULL)
		return 0;
	if (end->peer != NULL) {
		dataplane->pipes[dataplane->pipe_count++] = fw_pipe_join(end);
		/* Stepped cores are for measuring what a link on a wire costs. */
		end->port.is_lossless = dataplane->options.stepped_pairs == 0;
		end->port.is_read_in_place = true;
		return 0;
	}
	if (fw_shared_end_open(&dataplane->shared_ends[dataplane->shared_end_count], end,
			       &dataplane->rendezvous, error) < 0)
		return -1;
	dataplane->shared_end_count++;
	return 0;
}

static int
attach_links(struct fw_dataplane *dataplane, struct fw_error *error)
{
	struct fw_runtime *runtime = dataplane->runtime;

	dataplane->pipes = fw_calloc(dataplane->wiring.end_count, sizeof(*dataplane->pipes));
	dataplane->shared_ends =
		fw_calloc(dataplane->wiring.shared_end_count, sizeof(*dataplane->shared_ends));
	for (uint32_t link = 0; link < runtime->pod->link_count; link++) {
		for (unsigned int side = 0; side < 2; side++) {
			struct fw_end *end = runtime->ends[link][side];

			if (end != NULL && attach_end(dataplane, end, error) < 0)
				return -1;
		}
	}
	for (uint32_t i = 0; i < dataplane->wiring.device_count; i++) {
		if (fw_device_traffic_start(dataplane->wiring.devices[i], runtime, error) < 0)
			return -1;
	}
	return 0;
}

static void
wake_control(struct fw_waker *waker)
{
	const struct fw_runtime *runtime = FW_CONTAINER(waker, struct fw_runtime, waker);

	fw_doorbell_notify(&((struct fw_dataplane *)runtime->driver)->control, 0);
}

int
fw_dataplane_attach(struct fw_dataplane *dataplane, struct fw_runtime *runtime,
		    struct fw_error *error)
{
	dataplane->runtime = runtime;
	runtime->driver = dataplane;
	runtime->waker.wake = wake_control;
	if (assign_contexts(dataplane, error) < 0 || attach_links(dataplane, error) < 0)
		return -1;
	for (uint32_t i = 0; i < dataplane->core_count; i++) {
		if (fw_core_start(&dataplane->cores[i], error) < 0)
			return -1;
	}
	fw_memif_gate_open(&dataplane->memif_gate);
	return 0;
}

fw_time
fw_dataplane_now(const struct fw_dataplane *dataplane)
{
	return fw_clock_read(&dataplane->clock, 0);
}

fw_time
fw_dataplane_origin(const struct fw_dataplane *dataplane)
{
	return dataplane->origin;
}

static void
close_devices(struct fw_dataplane *dataplane)
{
	if (dataplane->runtime != NULL && dataplane->wiring.device_count > 0)
		usleep(PORT_LINGER_US);
	fw_memif_gate_free(&dataplane->memif_gate);
	for (uint32_t i = 0; i < dataplane->wiring.device_count; i++)
		fw_device_traffic_free(dataplane->wiring.devices[i]);
	fw_wiring_free(&dataplane->wiring);
}

void
fw_dataplane_disown(struct fw_dataplane *dataplane)
{
	for (uint32_t i = 0; i < dataplane->wiring.device_count; i++)
		fw_device_disown(dataplane->wiring.devices[i]);
	for (uint32_t i = 0; i < dataplane->shared_end_count; i++)
		fw_shared_link_disown(dataplane->shared_ends[i].link);
	for (uint32_t i = 0; i < dataplane->claims.count; i++)
		fw_close(&((struct fw_claim *)fw_fifo_at(&dataplane->claims, i))->socket);
	for (uint32_t i = 0; i < dataplane->core_count; i++)
		fw_core_free(&dataplane->cores[i]);
	fw_doorbell_free(&dataplane->control);
}

void
fw_dataplane_close(struct fw_dataplane *dataplane)
{
	if (dataplane == NULL)
		return;
	close_devices(dataplane);
	for (uint32_t i = 0; i < dataplane->shared_end_count; i++)
		fw_shared_link_close(dataplane->shared_ends[i].link);
	for (uint32_t i = 0; i < dataplane->pipe_count; i++)
		fw_pipe_destroy(dataplane->pipes[i]);
	for (uint32_t i = 0; i < dataplane->claims.count; i++)
		fw_claim_release(fw_fifo_at(&dataplane->claims, i));
	for (uint32_t i = 0; i < dataplane->core_count; i++)
		fw_core_free(&dataplane->cores[i]);
	for (unsigned int domain = 0; domain < FW_MOST_DOMAINS; domain++) {
		if (dataplane->frames[domain] != NULL)
			(dataplane->has_heap_frames
				 ? fw_heap_frames_destroy
				 : fw_mbuf_frames_destroy)(dataplane->frames[domain]);
	}
	free(dataplane->shared_ends);
	free(dataplane->pipes);
	fw_fifo_free(&dataplane->claims);
	fw_doorbell_free(&dataplane->control);
	fw_placement_free(&dataplane->placement);
	free(dataplane->cores);
	free(dataplane);
}
