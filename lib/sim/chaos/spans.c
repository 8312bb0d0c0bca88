/* SPDX-License-Identifier: Apache-2.0 */
/* Searches sorted lists of time spans, on the simulator's thread. */
#include "sim/chaos/spans.h"

#include "pod/pod.h"

void
fw_spans_add(struct fw_spans *spans, fw_time begin, fw_time end)
{
	if (begin >= end || (spans->count > 0 && end <= spans->items[spans->count - 1].end))
		return;
	spans->items = fw_grow(spans->items, spans->count, sizeof(*spans->items));
	spans->items[spans->count++] = (struct fw_span){begin, end};
}

static uint32_t
count_begun(const struct fw_spans *spans, fw_time time)
{
	uint32_t low = 0, high = spans->count;

	while (low < high) {
		const uint32_t middle = (low + high) / 2;

		if (spans->items[middle].begin <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

fw_time
fw_spans_until(const struct fw_spans *spans, fw_time time)
{
	const uint32_t begun = count_begun(spans, time);

	return begun == 0 ? time : FW_MAX(time, spans->items[begun - 1].end);
}

fw_time
fw_spans_next(const struct fw_spans *spans, fw_time time)
{
	const uint32_t begun = count_begun(spans, time);

	if (begun > 0 && spans->items[begun - 1].end > time)
		return time;
	return begun < spans->count ? spans->items[begun].begin : FW_NEVER;
}

static struct fw_span
clip(struct fw_span span, struct fw_span window)
{
	const fw_time begin = FW_MAX(span.begin, window.begin);

	return (struct fw_span){begin, FW_MAX(begin, FW_MIN(span.end, window.end))};
}

fw_time
fw_spans_longest(const struct fw_spans *spans, struct fw_span window)
{
	fw_time longest = 0;

	for (uint32_t index = 0; index < spans->count; index++) {
		const struct fw_span part = clip(spans->items[index], window);

		longest = FW_MAX(longest, part.end - part.begin);
	}
	return longest;
}

fw_time
fw_spans_longest_gap(const struct fw_spans *spans, struct fw_span window, fw_time shortest)
{
	fw_time longest = 0, covered = window.begin;

	for (uint32_t index = 0; index < spans->count; index++) {
		const struct fw_span part = clip(spans->items[index], window);

		if (part.end - part.begin < FW_MAX(shortest, 1))
			continue;
		if (part.begin > covered)
			longest = FW_MAX(longest, part.begin - covered);
		covered = part.end;
	}
	return FW_MAX(longest, window.end - covered);
}
