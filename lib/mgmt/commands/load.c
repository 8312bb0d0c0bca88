/* SPDX-License-Identifier: Apache-2.0 */
/* The commands `cores` and `top`, which compare two snapshots, on a management thread. */
#include <stdlib.h>

#include "base/alloc.h"
#include "dataplane/state.h"
#include "mgmt/commands/commands.h"
#include "report/report.h"

#define DEFAULT_INTERVAL (250 * FW_MS)

struct worker_sample {
	fw_time at, busy;
	uint64_t flits;
};

struct link_sample {
	uint64_t flits[2]; /* by the side that sent them */
	uint64_t stalls, errors;
};

struct sample {
	fw_time at;
	struct worker_sample *workers;
	struct link_sample *links;
};

static struct sample
take_sample(const struct fw_view *view)
{
	const struct fw_manager *manager = view->manager;
	const struct sample sample = {
		.at = view->now,
		.workers = fw_calloc(manager->dataplane->core_count, sizeof(*sample.workers)),
		.links = fw_calloc(manager->pod->link_count, sizeof(*sample.links)),
	};

	for (uint32_t index = 0; index < view->context_count; index++) {
		const struct fw_context_snapshot *copy = view->contexts[index].snapshot;
		struct worker_sample *worker = &sample.workers[copy->context->worker];

		worker->at = FW_MAX(worker->at, copy->at);
		worker->busy = FW_MAX(worker->busy, view->contexts[index].busy);
		for (uint32_t end = 0; end < copy->context->end_count; end++)
			worker->flits += copy->ends[end].counters.payload_flits;
	}
	for (uint32_t index = 0; index < manager->pod->link_count; index++) {
		const struct fw_link_snapshot *link = &view->links[index];

		sample.links[index] =
			(struct link_sample){{link->ends[0].flits, link->ends[1].flits},
					     link->counters.credit_stalls,
					     link->counters.crc_errors + link->counters.gaps};
	}
	return sample;
}

static void
free_sample(const struct sample *sample)
{
	free(sample->workers);
	free(sample->links);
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
cores_json(const struct fw_view *view, const struct sample *before, const struct sample *after)
{
	const struct fw_dataplane *dataplane = view->manager->dataplane;
	json_t *cores = json_array();

	for (uint32_t worker = 0; worker < dataplane->core_count; worker++) {
		const struct worker_sample *from = &before->workers[worker],
					   *to = &after->workers[worker];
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
link_json(const struct fw_view *view, uint32_t link, const struct sample *before,
	  const struct sample *after)
{
	const struct link_sample *from = &before->links[link], *to = &after->links[link];
	const double span = (double)(after->at - before->at);
	uint32_t queued = 0;

	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_end_snapshot *end = view->links[link].ends[side].end;

		queued += end != NULL ? end->queued : 0;
	}
	return json_pack(
		"{ss ss sf sf si sf sf}", "name", view->manager->pod->links[link].name, "state",
		fw_service_state_name(view->links[link].state), "gbps_out",
		per((double)(to->flits[0] - from->flits[0]) * FW_FLIT * 8, span), "gbps_back",
		per((double)(to->flits[1] - from->flits[1]) * FW_FLIT * 8, span), "queued", queued,
		"stalls_per_second", per((double)(to->stalls - from->stalls) * FW_SECOND, span),
		"errors_per_second", per((double)(to->errors - from->errors) * FW_SECOND, span));
}

static int
busier_first(const void *first, const void *second, void *context)
{
	const struct sample *samples = context;
	const uint32_t links[] = {*(const uint32_t *)first, *(const uint32_t *)second};
	double flits[2] = {0};

	for (unsigned int each = 0; each < 4; each++)
		flits[each / 2] += (double)(samples[1].links[links[each / 2]].flits[each % 2] -
					    samples[0].links[links[each / 2]].flits[each % 2]);
	if (flits[0] != flits[1])
		return flits[0] > flits[1] ? -1 : 1;
	return (links[0] > links[1]) - (links[0] < links[1]);
}

static json_t *
links_json(const struct fw_view *view, struct sample samples[2])
{
	const uint32_t most = view->manager->pod->link_count;
	uint32_t *order = fw_calloc(most, sizeof(*order)), count = 0;
	json_t *links = json_array();

	for (uint32_t link = 0; link < most; link++) {
		if (view->links[link].local)
			order[count++] = link;
	}
	qsort_r(order, count, sizeof(*order), busier_first, samples);
	for (uint32_t place = 0; place < count; place++)
		json_array_append_new(links,
				      link_json(view, order[place], &samples[0], &samples[1]));
	free(order);
	return links;
}

static json_t *
measure(struct fw_request *request, bool with_links)
{
	struct sample samples[2];
	const struct fw_view *view;
	json_t *answer;

	samples[0] = take_sample(fw_view_open(request->manager, NULL));
	fw_view_close(request->manager);
	fw_request_pause(request, fw_request_time(request, "interval", DEFAULT_INTERVAL));
	view = fw_view_open(request->manager, NULL);
	samples[1] = take_sample(view);
	answer = json_pack("{sf so so*}", "seconds",
			   (double)(samples[1].at - samples[0].at) / FW_SECOND, "cores",
			   cores_json(view, &samples[0], &samples[1]), "links",
			   with_links ? links_json(view, samples) : NULL);
	free_sample(&samples[0]);
	free_sample(&samples[1]);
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
