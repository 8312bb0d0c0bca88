/* SPDX-License-Identifier: Apache-2.0 */
/* The commands `cores` and `top`, which compare two snapshots, on a management thread. */
#include <stdlib.h>

#include "base/alloc.h"
#include "dataplane/state.h"
#include "mgmt/commands/commands.h"
#include "report/report.h"

#define DEFAULT_INTERVAL (250 * FW_MS)

/* Copies of parts of an earlier view. The ends that its links point to are no longer of then. */
struct earlier {
	const struct fw_view *view; /* the later one */
	fw_time at;
	struct fw_worker_view *workers;
	struct fw_link_snapshot *links;
};

static void *
copy_of(const void *items, size_t count, size_t size)
{
	return memcpy(fw_calloc(count, size), items, count * size);
}

static double
flits_since(const struct earlier *before, uint32_t link, unsigned int side)
{
	return (double)(before->view->links[link].ends[side].flits -
			before->links[link].ends[side].flits);
}

static double
per(double amount, double of)
{
	return of > 0 ? amount / of : 0;
}

static json_t *
contexts_json(const struct fw_view *view, uint32_t worker)
{
	json_t *names = json_array();

	for (uint32_t index = 0; index < view->context_count; index++) {
		const struct fw_context *context = view->manager->runtime->contexts[index];

		if (context->worker == worker)
			json_array_append_new(names,
					      context->config->cores > 1
						      ? json_sprintf("%s/%u", context->config->name,
								     context->core)
						      : json_string(context->config->name));
	}
	return names;
}

static json_t *
cores_json(const struct fw_view *view, const struct earlier *before)
{
	const struct fw_dataplane *dataplane = view->manager->dataplane;
	json_t *cores = json_array();

	for (uint32_t worker = 0; worker < dataplane->core_count; worker++) {
		const struct fw_worker_view *from = &before->workers[worker],
					    *to = &view->workers[worker];
		const double seconds = (double)(to->at - from->at) / FW_SECOND;
		const double busy = (double)(to->busy - from->busy) / FW_SECOND;
		const double flits = (double)(to->flits - from->flits);
		char *cpus = fw_cpus_text(&dataplane->placement.cpus_of[worker]);

		json_array_append_new(
			cores,
			json_pack("{si ss sf sf so so}", "worker", worker, "cpus", cpus, "busy",
				  FW_MIN(per(busy, seconds), 1), "flits_per_second",
				  per(flits, seconds), "cycles_per_flit",
				  flits > 0 ? json_real(busy * (double)rte_get_tsc_hz() / flits)
					    : json_null(),
				  "stations", contexts_json(view, worker)));
		free(cpus);
	}
	return cores;
}

static json_t *
link_json(const struct fw_view *view, uint32_t link, const struct earlier *before)
{
	const struct fw_end_counters *from = &before->links[link].counters,
				     *to = &view->links[link].counters;
	const uint64_t errors = to->crc_errors + to->gaps - from->crc_errors - from->gaps;
	const double span = (double)(view->now - before->at);
	uint32_t queued = 0;

	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_end_snapshot *end = view->links[link].ends[side].end;

		queued += end != NULL ? end->queued : 0;
	}
	return json_pack("{ss ss sf sf si sf sf}", "name", view->manager->pod->links[link].name,
			 "state", fw_service_state_name(view->links[link].state), "gbps_out",
			 per(flits_since(before, link, 0) * FW_FLIT * 8, span), "gbps_back",
			 per(flits_since(before, link, 1) * FW_FLIT * 8, span), "queued", queued,
			 "stalls_per_second",
			 per((double)(to->credit_stalls - from->credit_stalls) * FW_SECOND, span),
			 "errors_per_second", per((double)errors * FW_SECOND, span));
}

static int
busier_first(const void *first, const void *second, void *before)
{
	const uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
	const double lead = flits_since(before, a, 0) + flits_since(before, a, 1) -
			    flits_since(before, b, 0) - flits_since(before, b, 1);

	if (lead != 0)
		return lead > 0 ? -1 : 1;
	return (a > b) - (a < b);
}

static json_t *
links_json(const struct fw_view *view, struct earlier *before)
{
	const uint32_t most = view->manager->pod->link_count;
	uint32_t *order = fw_calloc(most, sizeof(*order)), count = 0;
	json_t *links = json_array();

	for (uint32_t link = 0; link < most; link++) {
		if (view->links[link].local)
			order[count++] = link;
	}
	qsort_r(order, count, sizeof(*order), busier_first, before);
	for (uint32_t place = 0; place < count; place++)
		json_array_append_new(links, link_json(view, order[place], before));
	free(order);
	return links;
}

static json_t *
measure(struct fw_request *request, bool with_links)
{
	struct fw_manager *manager = request->manager;
	const struct fw_view *view = fw_view_open(manager, NULL);
	struct earlier before = {
		.at = view->now,
		.workers = copy_of(view->workers, manager->dataplane->core_count,
				   sizeof(*view->workers)),
		.links = copy_of(view->links, manager->pod->link_count, sizeof(*view->links)),
	};
	json_t *answer;

	fw_view_close(manager);
	fw_request_pause(request, fw_request_time(request, "interval", DEFAULT_INTERVAL));
	before.view = view = fw_view_open(manager, NULL);
	answer = json_pack("{sf so so*}", "seconds", (double)(view->now - before.at) / FW_SECOND,
			   "cores", cores_json(view, &before), "links",
			   with_links ? links_json(view, &before) : NULL);
	free(before.workers);
	free(before.links);
	return fw_command_conclude(request, view, answer);
}

json_t *
fw_command_cores(struct fw_request *request)
{
	return measure(request, false);
}

json_t *
fw_command_top(struct fw_request *request)
{
	return measure(request, true);
}
