/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Draws the pod, on the caller's thread. Accelerators are the bottom row, and a switch is a row up
 * for each link from one. In a crowded row, nodes with the same neighbours share a block. A shape
 * for several links has the busiest's colour.
 */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "pod/graph.h"
#include "report/page/page.h"

#define MOST_IN_A_ROW 40
#define LONGEST_LABEL 16
#define BOX_HEIGHT 24.0
#define GRID_HEIGHT 60.0 /* that cells are sized for */
#define SMALLEST_CELL 4.0
#define LARGEST_CELL 18.0
#define SPACING 8.0
#define ROW_GAP 72.0
#define HEADROOM 36.0	/* for links within the top row */
#define ARC_HEIGHT 60.0 /* of the control point: the arc rises half as far */

/* One node with its name inside, or a grid with a cell for each of several and a label below. */
struct block {
	uint32_t row;
	uint32_t first, last, count; /* of its nodes, which need not be consecutive */
	double x, y;		     /* of its top left corner */
	double width, height;	     /* without a grid's label */
	double bottom;		     /* below that label, where links from the row beneath end */
	uint32_t columns;
	double cell;
	struct fw_label label;
	bool upright; /* the label is turned, for want of room */
};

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
	struct block *blocks; /* by row, from the bottom */
	uint32_t block_count;
	uint32_t *block_of; /* by node */
	double unlimited_gbps;
};

static uint64_t
hash_of_neighbours(const struct fw_pod *pod, uint32_t node)
{
	uint64_t hash = 0;

	for (uint32_t port = 0; port < pod->nodes[node].links.count; port++)
		hash += fw_mix(fw_pod_neighbour(pod, node, port) + 1);
	return hash;
}

/* Adds the blocks of a row, if it has any nodes. */
static void
fill_row(struct picture *picture, const struct fw_pod *pod, const uint32_t *rows, uint32_t row)
{
	uint64_t *hashes = fw_calloc(pod->node_count, sizeof(*hashes));
	uint32_t members = 0, kinds = 0, kinds_in_block = 1;

	for (uint32_t node = 0; node < pod->node_count; node++)
		members += rows[node] == row;
	for (uint32_t node = 0; node < pod->node_count; node++) {
		uint32_t kind = 0;

		if (rows[node] != row)
			continue;
		hashes[kinds] = members > MOST_IN_A_ROW ? hash_of_neighbours(pod, node) : node;
		while (hashes[kind] != hashes[kinds])
			kind++;
		kinds += kind == kinds;
		picture->block_of[node] = kind;
	}
	free(hashes);
	/* A grid needs twice the room of a name. */
	while (kinds > MOST_IN_A_ROW && kinds > kinds_in_block * MOST_IN_A_ROW / 2)
		kinds_in_block *= 2;
	for (uint32_t node = 0; node < pod->node_count; node++) {
		struct block *block;

		if (rows[node] != row)
			continue;
		picture->block_of[node] =
			picture->block_count + picture->block_of[node] / kinds_in_block;
		block = &picture->blocks[picture->block_of[node]];
		if (block->count++ == 0)
			block->first = node;
		block->last = node;
		block->row = row;
	}
	picture->block_count += (kinds + kinds_in_block - 1) / kinds_in_block;
}

/* As "gpu0-63" where the nodes are consecutive, and otherwise as "gpu0 +63". */
static struct fw_label
label_of(const struct fw_pod *pod, const struct block *block)
{
	const char *first = pod->nodes[block->first].name, *last = pod->nodes[block->last].name;
	struct fw_label label = fw_label_within(first, LONGEST_LABEL);
	const size_t stem = strcspn(first, "0123456789"), used = strlen(label.text);

	if (block->count == 1)
		return label;
	if (block->last - block->first + 1 == block->count && strncmp(first, last, stem) == 0 &&
	    strlen(last + stem) == strspn(last + stem, "0123456789"))
		snprintf(label.text + used, sizeof(label.text) - used, "-%.6s", last + stem);
	else
		snprintf(label.text + used, sizeof(label.text) - used, " +%u", block->count - 1);
	return label;
}

static double
label_length(const struct block *block)
{
	return FW_LETTER_WIDTH * (double)strlen(block->label.text);
}

/* Returns its height with the label. */
static double
size_block(struct block *block, double room, double longest_label)
{
	const double count = block->count;

	if (block->count == 1) {
		block->upright = longest_label + SPACING > room;
		block->width =
			fmin(room, block->upright ? BOX_HEIGHT : longest_label + 4 * SPACING);
		block->height = block->upright ? longest_label + SPACING : BOX_HEIGHT;
		return block->height;
	}
	block->upright = longest_label > room + SPACING / 2;
	block->cell = fmax(SMALLEST_CELL, fmin(sqrt(room * GRID_HEIGHT / count), LARGEST_CELL));
	block->columns = (uint32_t)fmax(1, fmin(room / block->cell, fmin(count, sqrt(8 * count))));
	/* The same rows, as evenly filled as they can be. */
	block->height = block->cell * ceil(count / block->columns);
	block->columns = (uint32_t)ceil(count / ceil(count / block->columns));
	block->width = block->cell * block->columns;
	return block->height + SPACING + (block->upright ? label_length(block) : SPACING);
}

/* Returns the row's height. */
static double
place_row(const struct fw_pod *pod, struct block *blocks, uint32_t count, double top)
{
	const double pitch = FW_DRAWING_WIDTH / count;
	double longest_label = 0, height = 0;

	for (uint32_t index = 0; index < count; index++) {
		blocks[index].label = label_of(pod, &blocks[index]);
		longest_label = fmax(longest_label, label_length(&blocks[index]));
	}
	for (uint32_t index = 0; index < count; index++) {
		struct block *block = &blocks[index];

		block->bottom = top + size_block(block, pitch - SPACING, longest_label);
		height = fmax(height, block->bottom - top);
		block->x = pitch * (index + 0.5) - block->width / 2;
		block->y = top;
	}
	return height;
}

static bool
has_link_in_top_row(const struct fw_pod *pod, const uint32_t *rows, uint32_t top_row)
{
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (rows[pod->links[link].nodes[0]] == top_row &&
		    rows[pod->links[link].nodes[1]] == top_row)
			return true;
	}
	return false;
}

/* Returns the height of the picture. */
static double
lay_out(struct picture *picture, const struct fw_pod *pod)
{
	uint32_t *rows = fw_pod_tiers(pod), top_row = 0;
	double height;

	for (uint32_t node = 0; node < pod->node_count; node++) {
		/* A switch that leads to no accelerator is drawn among the leaves. */
		rows[node] = FW_MAX(rows[node], node >= pod->accelerator_count);
		top_row = FW_MAX(top_row, rows[node]);
	}
	for (uint32_t row = 0; row <= top_row; row++)
		fill_row(picture, pod, rows, row);
	height = has_link_in_top_row(pod, rows, top_row) ? HEADROOM : SPACING;
	for (uint32_t end = picture->block_count, start; end > 0; end = start) {
		for (start = end - 1;
		     start > 0 && picture->blocks[start - 1].row == picture->blocks[start].row;)
			start--;
		height += place_row(pod, &picture->blocks[start], end - start, height);
		height += start > 0 ? ROW_GAP : SPACING;
	}
	free(rows);
	return height;
}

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
		const uint32_t a = picture->block_of[pod->links[link].nodes[0]];
		const uint32_t b = picture->block_of[pod->links[link].nodes[1]];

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
attachment(const struct block *block, const struct block *far)
{
	const double centre = block->x + block->width / 2;

	return centre + block->width / 2 * (far->x + far->width / 2 - centre) / FW_DRAWING_WIDTH;
}

static void
draw_bundle(const struct picture *picture, const struct bundle *bundle)
{
	const struct block *lower = &picture->blocks[bundle->lower];
	const struct block *upper = &picture->blocks[bundle->upper];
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
draw_label(FILE *out, const struct block *block, const char *class)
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
	const struct block *block = &picture->blocks[picture->block_of[node]];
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
	struct picture picture = {
		.out = out,
		.results = results,
		.blocks = fw_calloc(pod->node_count, sizeof(*picture.blocks)),
		.block_of = fw_calloc(pod->node_count, sizeof(*picture.block_of)),
	};
	struct bundle *bundles = fw_calloc(pod->link_count, sizeof(*bundles));
	uint32_t *placed = fw_calloc(pod->node_count, sizeof(*placed)), bundle_count;

	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (pod->links[link].rate == FW_UNLIMITED)
			picture.unlimited_gbps =
				fmax(picture.unlimited_gbps, link_gbps(results, link));
	}
	draw_caption(&picture);
	fw_draw_begin(out, "topology", "The pod, coloured by load", lay_out(&picture, pod));
	bundle_count = bundle_links(&picture, bundles);
	for (uint32_t index = 0; index < bundle_count; index++) {
		if (bundles[index].lower != bundles[index].upper)
			draw_bundle(&picture, &bundles[index]);
	}
	for (uint32_t node = 0; node < pod->node_count; node++)
		draw_node(&picture, node, placed[picture.block_of[node]]++);
	fputs("</svg>\n", out);
	free(picture.blocks);
	free(picture.block_of);
	free(placed);
	free(bundles);
}
