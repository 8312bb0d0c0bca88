/* SPDX-License-Identifier: Apache-2.0 */
/* Places the nodes of the pod's picture in rows and blocks, on the caller's thread. */
#include "report/page/layout.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "pod/graph.h"

#define MOST_IN_A_ROW 40
#define LONGEST_LABEL 16
#define BOX_HEIGHT 24.0
#define GRID_HEIGHT 60.0 /* that cells are sized for */
#define SMALLEST_CELL 4.0
#define LARGEST_CELL 18.0
#define SPACING 8.0
#define ROW_GAP 72.0
#define HEADROOM 36.0 /* for links within the top row */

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
fill_row(struct fw_page_layout *layout, const struct fw_pod *pod, const uint32_t *rows,
	 uint32_t row)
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
		layout->block_of[node] = kind;
	}
	free(hashes);
	/* A grid needs twice the room of a name. */
	while (kinds > MOST_IN_A_ROW && kinds > kinds_in_block * MOST_IN_A_ROW / 2)
		kinds_in_block *= 2;
	for (uint32_t node = 0; node < pod->node_count; node++) {
		struct fw_block *block;

		if (rows[node] != row)
			continue;
		layout->block_of[node] =
			layout->block_count + layout->block_of[node] / kinds_in_block;
		block = &layout->blocks[layout->block_of[node]];
		if (block->count++ == 0)
			block->first = node;
		block->last = node;
		block->row = row;
	}
	layout->block_count += (kinds + kinds_in_block - 1) / kinds_in_block;
}

/* As "gpu0-63" where the nodes are consecutive, and otherwise as "gpu0 +63". */
static struct fw_label
label_of(const struct fw_pod *pod, const struct fw_block *block)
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
label_length(const struct fw_block *block)
{
	return FW_LETTER_WIDTH * (double)strlen(block->label.text);
}

/* Returns its height with the label. */
static double
size_block(struct fw_block *block, double room, double longest_label)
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
place_row(const struct fw_pod *pod, struct fw_block *blocks, uint32_t count, double top)
{
	const double pitch = FW_DRAWING_WIDTH / count;
	double longest_label = 0, height = 0;

	for (uint32_t index = 0; index < count; index++) {
		blocks[index].label = label_of(pod, &blocks[index]);
		longest_label = fmax(longest_label, label_length(&blocks[index]));
	}
	for (uint32_t index = 0; index < count; index++) {
		struct fw_block *block = &blocks[index];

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

void
fw_page_layout_init(struct fw_page_layout *layout, const struct fw_pod *pod)
{
	uint32_t *rows = fw_pod_tiers(pod), top_row = 0;

	*layout = (struct fw_page_layout){
		.blocks = fw_calloc(pod->node_count, sizeof(*layout->blocks)),
		.block_of = fw_calloc(pod->node_count, sizeof(*layout->block_of)),
	};
	for (uint32_t node = 0; node < pod->node_count; node++) {
		/* A switch that leads to no accelerator is drawn among the leaves. */
		rows[node] = FW_MAX(rows[node], node >= pod->accelerator_count);
		top_row = FW_MAX(top_row, rows[node]);
	}
	for (uint32_t row = 0; row <= top_row; row++)
		fill_row(layout, pod, rows, row);
	layout->height = has_link_in_top_row(pod, rows, top_row) ? HEADROOM : SPACING;
	for (uint32_t end = layout->block_count, start; end > 0; end = start) {
		for (start = end - 1;
		     start > 0 && layout->blocks[start - 1].row == layout->blocks[start].row;)
			start--;
		layout->height +=
			place_row(pod, &layout->blocks[start], end - start, layout->height);
		layout->height += start > 0 ? ROW_GAP : SPACING;
	}
	free(rows);
}

void
fw_page_layout_free(struct fw_page_layout *layout)
{
	free(layout->blocks);
	free(layout->block_of);
}
