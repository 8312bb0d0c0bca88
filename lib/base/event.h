/* SPDX-License-Identifier: Apache-2.0 */
/* Rare things that a node reports from its worker, for the control thread to log or act on. */
#pragma once

#include "base/common.h"

enum fw_event_kind {
	FW_EVENT_LINK_UP,
	FW_EVENT_LINK_DOWN, /* `value` is set if the link is only suspect */
	FW_EVENT_VIOLATION,
	FW_EVENT_MISWIRED,
	FW_EVENT_ISOLATED,
	FW_EVENT_RESUMED,
	FW_EVENT_CONVERGED, /* every switch avoids the link, if `value` is set, or uses it again */
	FW_EVENT_DEGRADING,
	FW_EVENT_QUARANTINED,  /* a link has drained itself, for its errors */
	FW_EVENT_HEALED,       /* and has passed its probes */
	FW_EVENT_STREAM_SHUT,  /* a transaction from the ID `value` did not open */
	FW_EVENT_KEY_MISMATCH, /* with the ID `value` */
	FW_EVENT_RELOADED,
	FW_EVENT_CAPTURE_STOPPED,
	/* Faults from the pod file. Those of a link have no node. */
	FW_EVENT_CRASH,
	FW_EVENT_UNPLUGGED,
	FW_EVENT_SILENCED,
	FW_EVENT_REPAIRED,
	FW_EVENT_DRAINED,
	FW_EVENT_RESTORED,
	FW_EVENT_FOLDED,
	FW_EVENT_IMPAIRED,
	FW_EVENT_RESTARTED,
	FW_EVENT_STALLED,
	FW_EVENT_REKEYED,
	/* These steer the run, and are not reported. */
	FW_EVENT_STEERED, /* a switch core now avoids the link, if `value` is set, or uses it again
			   */
	FW_EVENT_LINK_DEAD, /* a link that was down and suspect is now known to be dead */
	FW_EVENT_NOTICE,    /* `value` came from the process at the far end */
	FW_EVENT_PREPARED,  /* the node is ready for workload `value` */
	FW_EVENT_FINISHED,  /* the node has sent all of workload `value`, and has every answer */
	FW_EVENT_QUIET,	    /* nothing is left to send or to be acknowledged */
};

struct fw_event {
	fw_time at;
	enum fw_event_kind kind;
	uint32_t node;
	uint32_t link; /* of the pod, if the event is about one */
	uint32_t value;
	char cause[168];
};

struct fw_event_sink {
	void (*emit)(struct fw_event_sink *sink, const struct fw_event *event);
};
