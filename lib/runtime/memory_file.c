/* SPDX-License-Identifier: Apache-2.0 */
#include "runtime/memory_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "files/folders.h"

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
write_all(int file, const uint8_t *bytes, uint64_t from, uint64_t to)
{
	while (from < to) {
		ssize_t written = pwrite(file, bytes + from, to - from, (off_t)from);

		if (written < 0 && errno != EINTR)
			return -1;
		from += FW_MAX(written, 0);
	}
	return 0;
}

/* Writes each run of pages that are not zero. */
static int
write_extent(int file, const struct fw_memory *memory, uint64_t start)
{
	const uint64_t end = FW_MIN(start + FW_MEMORY_EXTENT, memory->size);

	for (uint64_t page = start; page < end; page += PAGE) {
		if (!is_zero(memory->bytes + page, PAGE))
			continue;
		if (write_all(file, memory->bytes, start, page) < 0)
			return -1;
		start = page + PAGE;
	}
	return write_all(file, memory->bytes, start, end);
}

int
fw_memory_dump(const struct fw_memory *memory, const char *path, struct fw_error *error)
{
	/* The old dump stays until the new one is whole. */
	struct fw_draft draft;
	const int file = fw_draft_open(&draft, path);
	int result;

	if (file < 0)
		return fw_fail(error, "%s: %s", path, strerror(errno));
	result = ftruncate(file, (off_t)memory->size);
	for (uint64_t start = 0; result == 0 && start < memory->size; start += FW_MEMORY_EXTENT) {
		if (memory->written[start / FW_MEMORY_EXTENT])
			result = write_extent(file, memory, start);
	}
	result |= close(file);
	if (result < 0)
		fw_draft_discard(&draft);
	else
		result = fw_draft_publish(&draft);
	return result < 0 ? fw_fail(error, "%s: %s", path, strerror(errno)) : 0;
}
