/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Places a pod's nodes in its picture, on the caller's thread. Accelerators are the bottom row, and
 * a switch is a row up for each link from one. In a crowded row, nodes with the same neighbours
 * share a block.
 */
#pragma once

#include "report/page/page.h"

/* One node with its name inside, or a grid with a cell for each of several and a label below. */
struct fw_block {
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

struct fw_page_layout {
	struct fw_block *blocks; /* by row, from the bottom */
	uint32_t block_count;
	uint32_t *block_of; /* by node */
	double height;
};

void fw_page_layout_init(struct fw_page_layout *layout, const struct fw_pod *pod);
void fw_page_layout_free(struct fw_page_layout *layout);
