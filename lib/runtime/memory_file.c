/* SPDX-License-Identifier: Apache-2.0 */
/* Loads and dumps an accelerator's memory, on the caller's thread, which is never a worker. */
#include "runtime/memory_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "files/output_file.h"

#define PAGE 4096

static bool
is_zero(const uint8_t *bytes, size_t length)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0;
}

int
fw_memory_load(struct fw_memory *memory, const char *path, struct fw_error *error)
{
	FILE *file = fopen(path, "rbe");
	uint8_t page[PAGE];
	uint64_t address = 0;
	int result = 0;

	if (file == NULL)
		return fw_fail(error, "%s: %s", path, strerror(errno));
	for (size_t length; result == 0 && (length = fread(page, 1, PAGE, file)) > 0;
	     address += length) {
		if (address + length > memory->size)
			result = fw_fail(error,
					 "%s: it is larger than the memory of %" PRIu64 " bytes",
					 path, memory->size);
		else if (!is_zero(page, length))
			memcpy(fw_memory_for_writing(memory, address), page, length);
	}
	if (ferror(file))
		result = fw_fail(error, "%s: %s", path, strerror(errno));
	fclose(file);
	return result;
}

static int
write_range(int file, const uint8_t *bytes, uint64_t from, uint64_t to)
{
	if (from >= to)
		return 0;
	if (lseek(file, (off_t)from, SEEK_SET) < 0)
		return -1;
	return fw_write_all(file, bytes + from, to - from) == to - from ? 0 : -1;
}

/* Writes each run of pages that are not zero. */
static int
write_extent(int file, const struct fw_memory *memory, uint64_t start)
{
	const uint64_t end = FW_MIN(start + FW_MEMORY_EXTENT, memory->size);

	for (uint64_t page = start; page < end; page += PAGE) {
		if (!is_zero(memory->bytes + page, PAGE))
			continue;
		if (write_range(file, memory->bytes, start, page) < 0)
			return -1;
		start = page + PAGE;
	}
	return write_range(file, memory->bytes, start, end);
}

int
fw_memory_dump(const struct fw_memory *memory, const char *path, struct fw_error *error)
{
	struct fw_draft draft;
	int result;

	if (fw_draft_open(&draft, path, error) < 0)
		return -1;
	result = ftruncate(draft.descriptor, (off_t)memory->size);
	for (uint64_t start = 0; result == 0 && start < memory->size; start += FW_MEMORY_EXTENT) {
		if (memory->written[start / FW_MEMORY_EXTENT])
			result = write_extent(draft.descriptor, memory, start);
	}
	return fw_draft_close(&draft, result < 0 ? fw_cannot_write(path, errno, error) : 0, error);
}
