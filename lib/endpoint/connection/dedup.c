/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps a connection's duplicate-detection table and serves reads of it, on the worker. */
#include "endpoint/connection/dedup.h"

#include <stdlib.h>

#include "base/alloc.h"

#define RESULTS_PER_PAGE 16
#define PAGES (FW_TAGS / RESULTS_PER_PAGE)

static uint8_t *
result_of(const struct fw_dedup_table *dedup, uint64_t tag)
{
	uint8_t *page = dedup->results != NULL && tag < FW_TAGS
				? dedup->results[tag / RESULTS_PER_PAGE]
				: NULL;

	return page == NULL ? NULL : page + tag % RESULTS_PER_PAGE * FW_BEAT;
}

void
fw_dedup_table_enter(struct fw_dedup_table *dedup, const struct fw_txn *response)
{
	const uint16_t tag = response->header.tag;
	uint8_t **page;

	if (!fw_txn_is_run(response))
		fw_tag_bits_flip(&dedup->bits, tag);
	for (uint32_t index = 0, count; index < response->header.run_length; index += count) {
		count = fw_run_tags_in_a_row(response, index);
		fw_tag_bits_flip_run(&dedup->bits, fw_item_tag(response->items[index]), count);
	}
	dedup->written = true;
	if (response->header.beats == 0)
		return;
	if (dedup->results == NULL)
		dedup->results = fw_calloc(PAGES, sizeof(*dedup->results));
	page = &dedup->results[tag / RESULTS_PER_PAGE];
	if (*page == NULL)
		*page = fw_calloc(RESULTS_PER_PAGE, FW_BEAT);
	memcpy(*page + tag % RESULTS_PER_PAGE * FW_BEAT, response->payload, FW_BEAT);
}

void
fw_dedup_table_serve(const struct fw_dedup_table *dedup, struct fw_txn *read)
{
	const uint64_t address = read->header.address;
	const unsigned int length = read->header.length;
	const uint8_t *bytes = NULL;

	if (address == FW_DEDUP_BITS && length == sizeof(dedup->bits))
		bytes = dedup->bits.bytes;
	else if (address % FW_BEAT == 0 && length == FW_BEAT)
		bytes = result_of(dedup, (address - FW_DEDUP_RESULTS) / FW_BEAT);
	if (bytes != NULL)
		memcpy(read->payload, bytes, length);
	fw_txn_answer(read, bytes != NULL ? FW_STATUS_OK : FW_STATUS_DECODE_ERROR);
}

void
fw_dedup_table_free(struct fw_dedup_table *dedup)
{
	for (uint32_t page = 0; dedup->results != NULL && page < PAGES; page++)
		free(dedup->results[page]);
	free(dedup->results);
}
