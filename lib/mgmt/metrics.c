/* SPDX-License-Identifier: Apache-2.0 */
/* Prints a snapshot in Prometheus's text format, on the HTTP server's thread. */
#include "mgmt/metrics.h"

#include <inttypes.h>

#include "base/units.h"
#include "dataplane/state.h"
#include "report/json.h"
#include "report/report.h"

#define GAUGE_SUFFIX "_in_use"

struct family {
	FILE *out;
	char name[96];
};

void
fw_metrics_print_label(const char *text, FILE *out)
{
	fputc('"', out);
	for (; *text != '\0'; text++) {
		if (*text == '"' || *text == '\\' || *text == '\n')
			fputc('\\', out);
		fputc(*text == '\n' ? 'n' : *text, out);
	}
	fputc('"', out);
}

/* A name that ends in _total is a counter's. */
static struct family
begin(FILE *out, const char *name, const char *help)
{
	struct family family = {.out = out};

	snprintf(family.name, sizeof(family.name), "flitway_%s", name);
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", family.name, help, family.name,
		strstr(name, "_total") != NULL ? "counter" : "gauge");
	return family;
}

static struct family
begin_counter(FILE *out, const char *scope, const struct fw_counter *counter)
{
	char name[80];

	snprintf(name, sizeof(name), "%s_%s%s", scope, counter->name,
		 strstr(counter->name, GAUGE_SUFFIX) != NULL ? "" : "_total");
	return begin(out, name, counter->help);
}

/* `labels` holds names and values in turn, and then NULL. */
static void
print_series(const struct family *family, const char *const *labels)
{
	fputs(family->name, family->out);
	for (const char *const *label = labels; *label != NULL; label += 2) {
		fprintf(family->out, "%c%s=", label == labels ? '{' : ',', label[0]);
		fw_metrics_print_label(label[1], family->out);
	}
	fputs(*labels != NULL ? "} " : " ", family->out);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void
print_count(const struct family *family, const char *const *labels, uint64_t count)
{
	print_series(family, labels);
	fprintf(family->out, "%" PRIu64 "\n", count);
}

static void
print_seconds(const struct family *family, const char *const *labels, fw_time time)
{
	print_series(family, labels);
	fprintf(family->out, "%" PRIu64 ".%09" PRIu64 "\n", time / FW_SECOND, time % FW_SECOND);
}

static void
print_process(const struct fw_view *view, FILE *out)
{
	struct fw_manager *manager = view->manager;
	const struct fw_runtime *runtime = manager->runtime;
	struct family family = begin(out, "build_info", "Always 1; its label has the version.");
	uint64_t events_dropped = 0;

	print_count(&family, LABELS("version", FLITWAY_VERSION), 1);
	family = begin(out, "healthy", "1 if every thread answered; otherwise figures may be old.");
	print_count(&family, LABELS(NULL), fw_view_is_healthy(view));
	family = begin(out, "running",
		       "1 from when the process has started until it is told to stop.");
	print_count(&family, LABELS(NULL),
		    runtime->phase == FW_PHASE_RUNNING && !runtime->is_stopping);
	family = begin(out, "start_time_seconds",
		       "When the ports were opened, in seconds since 1970.");
	print_seconds(&family, LABELS(NULL), fw_dataplane_origin(manager->dataplane));
	family = begin(out, "events_total", "Events that were logged.");
	print_count(&family, LABELS(NULL), runtime->log.count);
	for (uint32_t index = 0; index < view->context_count; index++)
		events_dropped += view->contexts[index].snapshot->events_dropped;
	family = begin(out, "dropped_events_total", "Events that the control thread never took.");
	print_count(&family, LABELS(NULL), events_dropped);
#define PRINT_COUNTER(name, help)                                                  \
	family = begin_counter(out, "control", &(struct fw_counter){#name, help}); \
	print_count(&family, LABELS(NULL), manager->counters.name);
	FW_MANAGER_COUNTERS(PRINT_COUNTER)
#undef PRINT_COUNTER
}

static void
print_workers(const struct fw_view *view, FILE *out)
{
	const struct family family = begin(out, "worker_busy_seconds_total",
					   "Time that the worker spent on polls that found work.");

	for (uint32_t worker = 0; worker < view->manager->dataplane->core_count; worker++)
		print_seconds(&family, LABELS("worker", fw_count_text(worker).text),
			      view->workers[worker].busy);
}

static void
print_link_states(const struct fw_view *view, FILE *out)
{
	const struct fw_pod *pod = view->manager->pod;
	const struct family family = begin(out, "link_state", "1 for the state that a link is in.");

	for (uint32_t link = 0; link < pod->link_count; link++) {
		for (unsigned int state = 0; state < FW_SERVICE_STATES && view->links[link].local;
		     state++)
			print_count(&family,
				    LABELS("link", pod->links[link].name, "state",
					   fw_service_state_name(state)),
				    state == view->links[link].state);
	}
}

/* Prints the field at `offset` of each end's snapshot. */
static void
print_ends(const struct fw_view *view, struct family family, size_t offset,
	   void (*print)(const struct family *, const char *const *labels, uint64_t value))
{
	const struct fw_pod *pod = view->manager->pod;

	for (uint32_t index = 0; index < 2 * pod->link_count; index++) {
		const struct fw_pod_link *link = &pod->links[index / 2];
		const struct fw_end_snapshot *end = view->links[index / 2].ends[index % 2].end;

		if (end != NULL)
			print(&family,
			      LABELS("link", link->name, "node",
				     pod->nodes[link->nodes[index % 2]].name),
			      fw_counter_at((const char *)end + offset, 0));
	}
}

static void
print_nodes(const struct fw_view *view, const struct fw_node_counter_set *set, FILE *out)
{
	const struct fw_pod *pod = view->manager->pod;

	for (size_t counter = 0; set->counters[counter].name != NULL; counter++) {
		const struct family family = begin_counter(
			out, set->of_switch ? "switch" : "accelerator", &set->counters[counter]);

		for (uint32_t node = 0; node < pod->node_count; node++) {
			if (view->nodes[node].local &&
			    (node >= pod->accelerator_count) == set->of_switch)
				print_count(&family, LABELS("node", pod->nodes[node].name),
					    fw_counter_at((const char *)&view->nodes[node] +
								  set->offset,
							  counter));
		}
	}
}

void
fw_metrics_print(const struct fw_view *view, FILE *out)
{
	print_process(view, out);
	print_workers(view, out);
	print_link_states(view, out);
	print_ends(view,
		   begin(out, "link_queued_transactions",
			 "Transactions that wait to leave this end of the link."),
		   offsetof(struct fw_end_snapshot, queued), print_count);
	print_ends(view,
		   begin(out, "link_round_trip_seconds",
			 "Time from sending a flit to its acknowledgement."),
		   offsetof(struct fw_end_snapshot, round_trip), print_seconds);
	for (size_t counter = 0; fw_end_counter_table[counter].name != NULL; counter++)
		print_ends(view, begin_counter(out, "link", &fw_end_counter_table[counter]),
			   offsetof(struct fw_end_snapshot, counters) + counter * sizeof(uint64_t),
			   print_count);
	for (const struct fw_node_counter_set *set = fw_node_counter_sets; set->counters != NULL;
	     set++)
		print_nodes(view, set, out);
}
