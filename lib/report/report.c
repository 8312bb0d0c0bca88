/* SPDX-License-Identifier: Apache-2.0 */
/* The names and figures that the text, the JSON and the page share, for any thread. */
#include "report/report.h"

fw_time
fw_workload_duration(const struct fw_task_stats *stats)
{
	return stats->ended_at > stats->began_at ? stats->ended_at - stats->began_at : 0;
}

double
fw_gbps(uint64_t bytes, fw_time duration)
{
	return duration == 0 ? 0 : 8.0 * (double)bytes / (double)duration;
}

const char *
fw_limit_name(enum fw_limit limit)
{
	static const char *const names[FW_LIMITS] = {"sender", "rate", "credits", "replay window"};

	return names[limit];
}

const char *
fw_usual_limit_name(const struct fw_direction_snapshot *sent)
{
	return sent->end != NULL ? fw_limit_name(sent->end->usual_limit) : "unknown";
}

const char *
fw_service_state_name(enum fw_service_state state)
{
	static const char *const names[FW_SERVICE_STATES] = {
		"up",	   "draining", "drained", "quarantined",
		"suspect", "isolated", "down",	  "removed",
	};

	return names[state];
}

const char *
fw_event_name(enum fw_event_kind kind)
{
	static const char *const names[] = {
		[FW_EVENT_LINK_UP] = "link-up",
		[FW_EVENT_LINK_DOWN] = "link-down",
		[FW_EVENT_VIOLATION] = "violation",
		[FW_EVENT_MISWIRED] = "miswired",
		[FW_EVENT_ISOLATED] = "isolated",
		[FW_EVENT_RESUMED] = "resumed",
		[FW_EVENT_CRASH] = "crash",
		[FW_EVENT_UNPLUGGED] = "down",
		[FW_EVENT_SILENCED] = "silence",
		[FW_EVENT_REPAIRED] = "up",
		[FW_EVENT_DRAINED] = "drain",
		[FW_EVENT_RESTORED] = "restore",
		[FW_EVENT_CONVERGED] = "converged",
		[FW_EVENT_DEGRADING] = "degrading",
		[FW_EVENT_QUARANTINED] = "quarantined",
		[FW_EVENT_HEALED] = "healed",
		[FW_EVENT_STREAM_SHUT] = "stream-shut",
		[FW_EVENT_KEY_MISMATCH] = "key-mismatch",
		[FW_EVENT_RELOADED] = "reloaded",
		[FW_EVENT_CAPTURE_STOPPED] = "capture-stopped",
		[FW_EVENT_FOLDED] = "fold",
		[FW_EVENT_IMPAIRED] = "impair",
		[FW_EVENT_RESTARTED] = "restart",
		[FW_EVENT_STALLED] = "stall",
		[FW_EVENT_REKEYED] = "rekey",
	};

	return names[kind];
}

/* What happened while the links came up has a negative time. */
double
fw_event_microseconds(const struct fw_results *results, const struct fw_event *event)
{
	return (double)(int64_t)(event->at - results->began_at) / FW_US;
}
