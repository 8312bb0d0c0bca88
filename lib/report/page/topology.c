/* SPDX-License-Identifier: Apache-2.0 */
/* Draws the pod, on the caller's thread. A shape for several links has the busiest's colour. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/page/layout.h"

#define ARC_HEIGHT 60.0 /* of the control point: the arc rises half as far */

/* Of the links that this process saw. */
struct load {
	uint32_t links, down;
	uint32_t busiest;
	unsigned int level;
	double gbps;
};

/* The links between two blocks. */
struct bundle {
	uint32_t lower, upper;
	uint32_t link_count;
	struct load load;
};

struct picture {
	FILE *out;
	const struct fw_results *results;
	struct fw_page_layout layout;
	double unlimited_gbps;
};

static double
link_gbps(const struct fw_results *results, uint32_t link)
{
	const struct fw_direction_snapshot *ends = results->links[link].ends;

	return fw_gbps(FW_MAX(ends[0].flits, ends[1].flits) * FW_FLIT, results->duration);
}

static void
add_link(const struct picture *picture, struct load *load, uint32_t link)
{
	const struct fw_results *results = picture->results;
	const double gbps = link_gbps(results, link);
	const unsigned int level =
		fw_load_level(&results->pod->links[link], gbps, picture->unlimited_gbps);

	if (!results->links[link].local)
		return;
	load->down += !results->links[link].up;
	if (load->links++ == 0 || level > load->level ||
	    (level == load->level && gbps > load->gbps)) {
		load->busiest = link;
		load->level = level;
		load->gbps = gbps;
	}
}

/* Ends a shape's tag, with what a pointer that rests on it shows. */
static void
describe(const struct picture *picture, const char *node, const struct load *load)
{
	FILE *out = picture->out;

	fprintf(out, "><title>%s%s", node, *node == '\0' ? "" : ": ");
	if (load->links > 1)
		fprintf(out, "%u links, the busiest ", load->links);
	if (load->links > 0)
		fprintf(out, "%s at %.2f Gb/s", picture->results->pod->links[load->busiest].name,
			load->gbps);
	else
		fputs("not seen by this process", out);
	if (load->down > 0)
		fprintf(out, "; %u down", load->down);
	fputs("</title>", out);
}

static int
by_blocks(const void *first, const void *second)
{
	const struct bundle *a = first, *b = second;

	if (a->lower != b->lower)
		return (int)a->lower - (int)b->lower;
	if (a->upper != b->upper)
		return (int)a->upper - (int)b->upper;
	return (int)a->load.busiest - (int)b->load.busiest;
}

/* What matters most is drawn last, and so lies on top. */
static int
by_weight(const void *first, const void *second)
{
	const struct load *a = &((const struct bundle *)first)->load;
	const struct load *b = &((const struct bundle *)second)->load;

	if ((a->down > 0) != (b->down > 0))
		return a->down > 0 ? 1 : -1;
	return a->level != b->level ? (int)a->level - (int)b->level : by_blocks(first, second);
}

/* `bundles` has room for one a link. Returns their number. */
static uint32_t
bundle_links(const struct picture *picture, struct bundle *bundles)
{
	const struct fw_pod *pod = picture->results->pod;
	uint32_t count = 0;

	for (uint32_t link = 0; link < pod->link_count; link++) {
		const uint32_t a = picture->layout.block_of[pod->links[link].nodes[0]];
		const uint32_t b = picture->layout.block_of[pod->links[link].nodes[1]];

		bundles[link] = (struct bundle){FW_MIN(a, b), FW_MAX(a, b), 0, {.busiest = link}};
	}
	qsort(bundles, pod->link_count, sizeof(*bundles), by_blocks);
	for (uint32_t index = 0; index < pod->link_count; index++) {
		const struct bundle next = bundles[index];

		if (count == 0 || bundles[count - 1].lower != next.lower ||
		    bundles[count - 1].upper != next.upper)
			bundles[count++] = next;
		bundles[count - 1].link_count++;
		add_link(picture, &bundles[count - 1].load, next.load.busiest);
	}
	qsort(bundles, count, sizeof(*bundles), by_weight);
	return count;
}

/* Links fan out along a block's edge, in the order of their far ends. */
static double
attachment(const struct fw_block *block, const struct fw_block *far)
{
	const double centre = block->x + block->width / 2;

	return centre + block->width / 2 * (far->x + far->width / 2 - centre) / FW_DRAWING_WIDTH;
}

static void
draw_bundle(const struct picture *picture, const struct bundle *bundle)
{
	const struct fw_block *lower = &picture->layout.blocks[bundle->lower];
	const struct fw_block *upper = &picture->layout.blocks[bundle->upper];
	const double from = attachment(lower, upper), to = attachment(upper, lower);
	const struct load *load = &bundle->load;
	FILE *out = picture->out;

	fprintf(out, "<path class='link l%u%s' stroke-width='%.1f' d='M%.1f %.1f", load->level,
		load->links == 0 ? " away"
		: load->down > 0 ? " down"
				 : "",
		1.5 + 0.4 * log2(bundle->link_count), from, lower->y);
	if (lower->row == upper->row)
		fprintf(out, "Q%.1f %.1f %.1f %.1f'", (from + to) / 2, lower->y - ARC_HEIGHT, to,
			upper->y);
	else
		fprintf(out, "L%.1f %.1f'", to, upper->bottom);
	describe(picture, "", load);
	fputs("</path>\n", out);
}

static void
draw_label(FILE *out, const struct fw_block *block, const char *class)
{
	const bool inside = block->count == 1;
	const double x = block->x + block->width / 2;
	const double y =
		block->y + (inside ? block->height / 2 : block->height + (block->upright ? 4 : 10));

	fprintf(out, "<text class='name %s%s' transform='translate(%.1f %.1f)%s'>%s</text>\n",
		class, block->upright && !inside ? " end" : " middle", x, y,
		block->upright ? " rotate(-90)" : "", block->label.text);
}

/* `place` counts the nodes of its block that came before it. */
static void
draw_node(const struct picture *picture, uint32_t node, uint32_t place)
{
	const struct fw_pod_node *config = &picture->results->pod->nodes[node];
	const struct fw_block *block = &picture->layout.blocks[picture->layout.block_of[node]];
	const bool local = picture->results->nodes[node].local;
	struct load load = {0};
	FILE *out = picture->out;

	for (uint32_t port = 0; port < config->links.count; port++)
		add_link(picture, &load, config->links.items[port]);
	fprintf(out, "<rect class='node l%u%s%s' ", load.level, local ? "" : " away",
		load.down > 0 ? " down" : "");
	if (block->count == 1) {
		fprintf(out, "x='%.1f' y='%.1f' width='%.1f' height='%.1f' rx='4'", block->x,
			block->y, block->width, block->height);
	} else {
		const uint32_t column = place % block->columns, line = place / block->columns;
		const double side = block->cell * 0.86;

		fprintf(out, "x='%.1f' y='%.1f' width='%.1f' height='%.1f'",
			block->x + block->cell * column, block->y + block->cell * line, side, side);
	}
	describe(picture, config->name, &load);
	fputs("</rect>\n", out);
	if (block->count == 1)
		draw_label(out, block,
			   local && load.level >= FW_LOAD_LEVELS / 2 ? "light" : "dark");
	else if (node == block->last)
		draw_label(out, block, "halo");
}

static void
draw_caption(const struct picture *picture)
{
	const struct fw_results *results = picture->results;
	bool any_down = false, any_away = false;

	for (uint32_t link = 0; link < results->pod->link_count; link++)
		any_down |= results->links[link].local && !results->links[link].up;
	for (uint32_t node = 0; node < results->pod->node_count; node++)
		any_away |= !results->nodes[node].local;
	fputs("<p class='caption'>Mean load; a node has that of its busiest link. ", picture->out);
	fw_draw_load_key(picture->out, results->pod, "the busiest link");
	if (any_down)
		fputs("<span class='key'><i class='down'></i>a link is down</span>", picture->out);
	if (any_away)
		fputs("<span class='key'><i class='away'></i>not in this process</span>",
		      picture->out);
	fputs("</p>\n", picture->out);
}

void
fw_draw_topology(FILE *out, const struct fw_results *results)
{
	const struct fw_pod *pod = results->pod;
	struct picture picture = {.out = out, .results = results};
	struct bundle *bundles = fw_calloc(pod->link_count, sizeof(*bundles));
	uint32_t *placed = fw_calloc(pod->node_count, sizeof(*placed)), bundle_count;

	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (pod->links[link].rate == FW_UNLIMITED)
			picture.unlimited_gbps =
				fmax(picture.unlimited_gbps, link_gbps(results, link));
	}
	fw_page_layout_init(&picture.layout, pod);
	bundle_count = bundle_links(&picture, bundles);
	draw_caption(&picture);
	fw_draw_begin(out, "topology", "The pod, coloured by load", picture.layout.height);
	for (uint32_t index = 0; index < bundle_count; index++) {
		if (bundles[index].lower != bundles[index].upper)
			draw_bundle(&picture, &bundles[index]);
	}
	for (uint32_t node = 0; node < pod->node_count; node++)
		draw_node(&picture, node, placed[picture.layout.block_of[node]]++);
	fputs("</svg>\n", out);
	fw_page_layout_free(&picture.layout);
	free(placed);
	free(bundles);
}
