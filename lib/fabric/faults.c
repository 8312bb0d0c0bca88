/* SPDX-License-Identifier: Apache-2.0 */
#include "fabric/faults.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "fabric/director.h"
#include "fabric/local_station.h"

#define LONGEST_BRIEFING (100 * FW_MS)

static const enum fw_event_kind event_of_deed[] = {
	[FW_DEED_CRASH] = FW_EVENT_CRASH,      [FW_DEED_DOWN] = FW_EVENT_UNPLUGGED,
	[FW_DEED_SILENCE] = FW_EVENT_SILENCED, [FW_DEED_UP] = FW_EVENT_REPAIRED,
	[FW_DEED_DRAIN] = FW_EVENT_DRAINED,    [FW_DEED_RESTORE] = FW_EVENT_RESTORED,
};

static bool
kills_link(const struct fw_pod_fault *fault)
{
	return fault->deed == FW_DEED_DOWN || fault->deed == FW_DEED_SILENCE;
}

static void
strike_link(struct fw_director *director, const struct fw_pod_fault *fault)
{
	if (kills_link(fault) || fault->deed == FW_DEED_UP)
		director->faults.dead[fault->link] = kills_link(fault);
	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_end *end = director->fabric->ends[fault->link][side];

		if (end != NULL)
			fw_end_order(end, FW_ORDER_LINK_FAULT, fault->deed);
	}
}

static void
crash(struct fw_director *director, uint32_t node, fw_time now)
{
	const struct fw_fabric *fabric = director->fabric;

	director->faults.crashed[node] = true;
	if (node < fabric->pod->accelerator_count)
		fw_agenda_give_up(&director->agenda, node, now);
	for (uint32_t index = 0; index < fabric->station_count; index++) {
		struct fw_station *station = fabric->stations[index];

		if (station->config != &fabric->pod->nodes[node])
			continue;
		fw_station_order(station, FW_ORDER_CRASH, 0, 0);
		for (uint32_t number = 0; number < station->end_count; number++) {
			const struct fw_end *end = station->ends[number];

			fw_peers_link_changed(director->agenda.peers, end, false, now);
			/* An end in this process has yet to notice, and to report it. */
			if (end->peer == NULL)
				director->up[end->link - fabric->pod->links][end->side] = false;
		}
	}
}

/* News takes new ways. None will come of an accelerator that is cut off for good. */
static void
survey(struct fw_director *director, fw_time now)
{
	struct fw_faults *faults = &director->faults;
	struct fw_agenda *agenda = &director->agenda;

	fw_convergence_survey(&faults->convergence, faults->dead, faults->crashed);
	fw_peers_avoid(agenda->peers, faults->dead, now);
	for (uint32_t accelerator = 0; accelerator < agenda->pod->accelerator_count;
	     accelerator++) {
		if (faults->repairs == 0 && fw_peers_is_cut_off(agenda->peers, accelerator))
			fw_agenda_give_up(agenda, accelerator, now);
	}
}

void
fw_faults_init(struct fw_director *director)
{
	const struct fw_pod *pod = director->fabric->pod;
	struct fw_faults *faults = &director->faults;

	faults->dead = fw_calloc(pod->link_count, sizeof(*faults->dead));
	faults->crashed = fw_calloc(pod->node_count, sizeof(*faults->crashed));
	fw_convergence_init(&faults->convergence, director->fabric);
	for (uint32_t index = 0; index < pod->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->faults[index];

		faults->repairs += fault->deed == FW_DEED_UP;
		if (fault->at == 0 && (kills_link(fault) || fault->deed == FW_DEED_UP))
			strike_link(director, fault);
	}
	survey(director, 0);
}

void
fw_faults_free(struct fw_faults *faults)
{
	fw_convergence_free(&faults->convergence);
	free(faults->dead);
	free(faults->crashed);
}

fw_time
fw_faults_briefing_time(const struct fw_director *director)
{
	for (uint32_t link = 0; link < director->fabric->pod->link_count; link++) {
		if (director->faults.dead[link])
			return FW_MIN(director->link_timeout, LONGEST_BRIEFING) +
			       director->fabric->pod->longest_delay;
	}
	return 0;
}

static void
inject(struct fw_director *director, const struct fw_pod_fault *fault, fw_time now)
{
	struct fw_event event = {
		.at = now,
		.kind = event_of_deed[fault->deed],
		.node = fault->node,
		.link = fault->link,
	};

	fw_director_log(director, &event);
	director->faults.repairs -= fault->deed == FW_DEED_UP;
	if (fault->deed == FW_DEED_CRASH) {
		crash(director, fault->node, now);
		return;
	}
	strike_link(director, fault);
	/* It has never been up, so its ends have nothing to report, and the switches know already.
	 */
	if (fault->at == 0 && kills_link(fault)) {
		event.kind = FW_EVENT_LINK_DOWN;
		fw_director_log(director, &event);
		if (fw_convergence_is_reached(&director->faults.convergence, fault->link, true,
					      &event)) {
			event.at = now;
			fw_director_log(director, &event);
		}
	}
}

fw_time
fw_faults_inject(struct fw_director *director, fw_time now)
{
	const struct fw_pod *pod = director->fabric->pod;
	struct fw_faults *faults = &director->faults;
	const uint32_t done_before = faults->done;

	while (faults->done < pod->fault_count &&
	       director->epoch + pod->faults[faults->done].at <= now)
		inject(director, &pod->faults[faults->done++], now);
	if (faults->done != done_before)
		survey(director, now);
	return faults->done < pod->fault_count ? director->epoch + pod->faults[faults->done].at
					       : FW_NEVER;
}
