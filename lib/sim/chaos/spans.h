/* SPDX-License-Identifier: Apache-2.0 */
/* The times during which a link, or some path, is good. For the simulator's thread. */
#pragma once

#include "base/common.h"

struct fw_span {
	fw_time begin, end; /* `end` is excluded, and may be FW_NEVER */
};

/* Beginnings and ends both rise. Spans overlap where one path takes over from another. */
struct fw_spans {
	struct fw_span *items;
	uint32_t count;
};

/* Ignores a span that is empty, or ends no later than the last. */
void fw_spans_add(struct fw_spans *spans, fw_time begin, fw_time end);

/* The latest end of a span that holds `time`; or `time`, if none does. */
fw_time fw_spans_until(const struct fw_spans *spans, fw_time time);

/* The first time, from `time` on, that a span holds; or FW_NEVER. */
fw_time fw_spans_next(const struct fw_spans *spans, fw_time time);

/* The longest part of one span that lies within `window`. */
fw_time fw_spans_longest(const struct fw_spans *spans, struct fw_span window);

/* The longest part of `window` that no span covers. Parts shorter than `shortest` cover nothing. */
fw_time fw_spans_longest_gap(const struct fw_spans *spans, struct fw_span window, fw_time shortest);
