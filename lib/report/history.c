/* SPDX-License-Identifier: Apache-2.0 */
/* Sums samples into time bins for the page, on the thread that collects them. */
#include "report/history.h"

#include <stdlib.h>

#include "base/alloc.h"

/* Ports report at their own pace. One that is this many intervals behind is summed apart. */
#define RECENT_INTERVALS (1 << 17)

struct fw_interval_sum {
	uint64_t interval, flits;
};

struct fw_history *
fw_history_create(const struct fw_runtime *runtime, fw_time interval)
{
	const struct fw_pod *pod = runtime->pod;
	struct fw_history *history = fw_calloc(1, sizeof(*history));

	history->interval = interval;
	history->port_count = 2 * pod->link_count;
	history->ports = fw_calloc(history->port_count, sizeof(*history->ports));
	history->recent = fw_calloc(RECENT_INTERVALS, sizeof(*history->recent));
	for (uint32_t port = 0; port < history->port_count; port++) {
		history->ports[port].local = runtime->ends[port / 2][port % 2] != NULL;
		history->ports[port].of_accelerator =
			pod->links[port / 2].nodes[port % 2] < pod->accelerator_count;
	}
	return history;
}

void
fw_history_destroy(struct fw_history *history)
{
	if (history == NULL)
		return;
	for (uint32_t port = 0; port < history->port_count; port++)
		free(history->ports[port].peaks);
	free(history->ports);
	free(history->recent);
	free(history);
}

static void
halve_peaks(uint32_t *peaks)
{
	for (size_t bin = 0; bin < FW_HISTORY_BINS; bin++)
		peaks[bin] =
			bin < FW_HISTORY_BINS / 2 ? FW_MAX(peaks[2 * bin], peaks[2 * bin + 1]) : 0;
}

static void
halve(struct fw_history *history)
{
	for (size_t bin = 0; bin < FW_HISTORY_BINS / 2; bin++) {
		const struct fw_history_bin *pair = &history->bins[2 * bin];

		history->bins[bin] = (struct fw_history_bin){
			.entered = pair[0].entered + pair[1].entered,
			.entered_peak = FW_MAX(pair[0].entered_peak, pair[1].entered_peak),
			.credit_stalls = pair[0].credit_stalls + pair[1].credit_stalls,
			.queue_peak = FW_MAX(pair[0].queue_peak, pair[1].queue_peak),
		};
	}
	memset(&history->bins[FW_HISTORY_BINS / 2], 0, sizeof(history->bins) / 2);
	for (uint32_t port = 0; port < history->port_count; port++) {
		if (history->ports[port].peaks != NULL)
			halve_peaks(history->ports[port].peaks);
	}
	history->shift++;
}

static uint32_t
make_bin_for(struct fw_history *history, uint64_t interval)
{
	while (interval >> history->shift >= FW_HISTORY_BINS)
		halve(history);
	return interval >> history->shift;
}

/* The port's queue stood from its last sample until just before `end`. */
static void
hold_queue(struct fw_history *history, const struct fw_port_history *port, uint64_t end)
{
	if (port->queue == 0)
		return;
	for (uint64_t bin = port->sampled >> history->shift; bin << history->shift < end; bin++)
		history->bins[bin].queue_peak = FW_MAX(history->bins[bin].queue_peak, port->queue);
}

static void
add_sent(struct fw_port_history *port, uint32_t bin, uint32_t flits)
{
	if (flits == 0)
		return;
	if (port->peaks == NULL)
		port->peaks = fw_calloc(FW_HISTORY_BINS, sizeof(*port->peaks));
	port->peaks[bin] = FW_MAX(port->peaks[bin], flits);
	port->peak = FW_MAX(port->peak, flits);
	port->flits += flits;
}

static void
add_entered(struct fw_history *history, uint64_t interval, uint64_t flits)
{
	struct fw_history_bin *bin = &history->bins[interval >> history->shift];
	struct fw_interval_sum *sum = &history->recent[interval % RECENT_INTERVALS];

	bin->entered += flits;
	if (sum->interval < interval)
		*sum = (struct fw_interval_sum){interval, 0};
	if (sum->interval == interval)
		flits = sum->flits += flits;
	bin->entered_peak = FW_MAX(bin->entered_peak, flits);
}

void
fw_history_add(struct fw_history *history, const struct fw_sample *sample)
{
	struct fw_port_history *port = &history->ports[sample->port];
	struct fw_port_history *peer = &history->ports[sample->port ^ 1];
	const uint32_t number = make_bin_for(history, sample->interval);
	struct fw_history_bin *bin = &history->bins[number];

	hold_queue(history, port, sample->interval);
	port->queue = sample->queue;
	port->sampled = sample->interval;
	port->queue_peak = FW_MAX(port->queue_peak, sample->queue);
	bin->queue_peak = FW_MAX(bin->queue_peak, sample->queue);
	bin->credit_stalls += sample->credit_stalls;
	add_sent(port, number, sample->sent);
	if (!peer->local)
		add_sent(peer, number, sample->received);
	if (port->of_accelerator)
		add_entered(history, sample->interval, sample->sent);
	else if (!peer->local)
		add_entered(history, sample->interval, sample->received);
}

void
fw_history_end(struct fw_history *history, fw_time duration)
{
	history->intervals = duration / history->interval + 1;
	make_bin_for(history, history->intervals - 1);
	for (uint32_t port = 0; port < history->port_count; port++)
		hold_queue(history, &history->ports[port], history->intervals);
}
