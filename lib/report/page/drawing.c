/* SPDX-License-Identifier: Apache-2.0 */
/* Writes the pieces of HTML and SVG that the page's pictures share, on the caller's thread. */
#include "report/page/page.h"

#include <math.h>

void
fw_draw_text(FILE *out, const char *text)
{
	for (; *text != '\0'; text++) {
		if (strchr("<>&\"'", *text) != NULL)
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
}

void
fw_draw_begin(FILE *out, const char *id, const char *description, double height)
{
	fprintf(out, "<svg id='%s' role='img' aria-label='%s' viewBox='0 0 %.0f %.0f'>\n", id,
		description, FW_DRAWING_WIDTH, height);
}

void
fw_draw_load_key(FILE *out, const struct fw_pod *pod, const char *unlimited)
{
	uint32_t with_rate = 0;

	for (uint32_t link = 0; link < pod->link_count; link++)
		with_rate += pod->links[link].rate != FW_UNLIMITED;
	fputs("<span class='key'>0", out);
	for (unsigned int level = 0; level < FW_LOAD_LEVELS; level++)
		fprintf(out, "<i class='l%u'></i>", level);
	fprintf(out, "100%% of %s%s%s</span>", with_rate > 0 ? "the link&#39;s rate" : "",
		with_rate > 0 && with_rate < pod->link_count ? ", or without one of " : "",
		with_rate < pod->link_count ? unlimited : "");
}

struct fw_label
fw_label_within(const char *text, size_t most)
{
	const size_t length = strlen(text), tail = most / 2;
	struct fw_label label;

	if (length <= most)
		snprintf(label.text, sizeof(label.text), "%s", text);
	else
		snprintf(label.text, sizeof(label.text), "%.*s~%s", (int)(most - tail - 1), text,
			 text + length - tail);
	return label;
}

unsigned int
fw_load_level(const struct fw_pod_link *link, double gbps, double unlimited_gbps)
{
	const double full = link->rate == FW_UNLIMITED ? unlimited_gbps : (double)link->rate / 1e9;

	return gbps <= 0 ? 0 : (unsigned int)fmin(FW_LOAD_LEVELS * gbps / full, FW_LOAD_LEVELS - 1);
}

double
fw_round_step(double least)
{
	const double decade = pow(10, floor(log10(least))), leading = least / decade;

	return decade * (leading <= 1 ? 1 : leading <= 2 ? 2 : leading <= 5 ? 5 : 10);
}
