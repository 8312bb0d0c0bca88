/* SPDX-License-Identifier: Apache-2.0 */
/* Compressed inputs, whole and damaged, and inputs that are read ahead. */
#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include "base/random.h"
#include "decode/traces.h"

#define LONG (3 << 20) /* more than is read ahead */
#define SHORT 300
#define SIGNATURE 16 /* bytes by which a format is known. With less, a file is just some data */

static const int filters[] = {
	ARCHIVE_FILTER_GZIP,  ARCHIVE_FILTER_XZ,   ARCHIVE_FILTER_LZ4,
	ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_ZSTD,
};

static uint8_t plain[LONG], packed[2 * LONG];
static struct fw_error error;

static size_t
pack(int filter, const uint8_t *bytes, size_t length, uint8_t *to)
{
	struct archive *archive = archive_write_new();
	struct archive_entry *entry = archive_entry_new();
	size_t used;

	archive_entry_set_filetype(entry, AE_IFREG);
	assert_int_equal(archive_write_add_filter(archive, filter), ARCHIVE_OK);
	archive_write_set_options(archive, "compression-level=1");
	archive_write_set_format_raw(archive);
	archive_write_set_bytes_in_last_block(archive, 1);
	archive_write_open_memory(archive, to, LONG + SHORT, &used);
	archive_write_header(archive, entry);
	assert_int_equal(archive_write_data(archive, bytes, length), length);
	assert_int_equal(archive_write_free(archive), ARCHIVE_OK);
	archive_entry_free(entry);
	return used;
}

/* Reads to the end, and returns for how many bytes it was `plain`. */
static size_t
matching_bytes(struct fw_input *input)
{
	const uint8_t *bytes;
	size_t matched = 0;

	for (size_t length; (length = fw_input_peek(input, 1, &bytes)) > 0;) {
		if (matched == input->offset && length <= LONG - matched &&
		    memcmp(bytes, plain + matched, length) == 0)
			matched += length;
		fw_input_skip(input, length);
	}
	return matched;
}

enum outcome {
	INTACT,
	REFUSED,
	MISREAD
};

static enum outcome
outcome_of(size_t packed_length, size_t plain_length)
{
	struct fw_input *input = input_of(packed, packed_length);
	enum outcome outcome = REFUSED;

	if (input != NULL) {
		const bool matches =
			matching_bytes(input) == plain_length && input->offset == plain_length;

		outcome = input->failure != NULL ? REFUSED : matches ? INTACT : MISREAD;
	}
	fw_input_close(input);
	return outcome;
}

static void
each_format_is_read_also_in_several_members(void **state FW_UNUSED)
{
	for (size_t index = 0; index < FW_COUNT(filters); index++) {
		size_t length = pack(filters[index], plain, 200000, packed);

		assert_int_equal(outcome_of(length, 200000), INTACT);
		length += pack(filters[index], plain + 200000, SHORT, packed + length);
		assert_int_equal(outcome_of(length, 200000 + SHORT), INTACT);
	}
}

static void
every_cut_is_an_error(void **state FW_UNUSED)
{
	for (size_t index = 0; index < FW_COUNT(filters); index++) {
		const size_t length = pack(filters[index], plain, SHORT, packed);

		for (size_t cut = SIGNATURE; cut < length; cut++) {
			if (outcome_of(cut, SHORT) != REFUSED)
				fail_msg("filter %d, cut at %zu of %zu", filters[index], cut,
					 length);
		}
	}
}

/* zstd is left out, since libarchive writes it with no checksum. */
static void
no_changed_byte_is_misread(void **state FW_UNUSED)
{
	for (size_t index = 0; filters[index] != ARCHIVE_FILTER_ZSTD; index++) {
		const size_t length = pack(filters[index], plain, SHORT, packed);

		for (size_t at = SIGNATURE; at < length; at++) {
			packed[at] ^= 1 << at % 8;
			if (outcome_of(length, SHORT) == MISREAD)
				fail_msg("filter %d, byte %zu of %zu", filters[index], at, length);
			packed[at] ^= 1 << at % 8;
		}
	}
}

static void
a_later_gzip_member_is_checked_too(void **state FW_UNUSED)
{
	const size_t first = pack(ARCHIVE_FILTER_GZIP, plain, SHORT, packed);
	const size_t length =
		first + pack(ARCHIVE_FILTER_GZIP, plain + SHORT, SHORT, packed + first);

	for (size_t at = first + 1; at < length; at++) {
		assert_int_equal(outcome_of(at, 2 * SHORT), REFUSED);
		packed[at] ^= 1;
		assert_int_not_equal(outcome_of(length, 2 * SHORT), MISREAD);
		packed[at] ^= 1;
	}
}

static void
what_comes_well_before_a_cut_is_still_read(void **state FW_UNUSED)
{
	struct fw_input *input =
		input_of(packed, pack(ARCHIVE_FILTER_GZIP, plain, LONG, packed) - 3);

	assert_in_range(matching_bytes(input), LONG - 65536, LONG);
	assert_non_null(
		strstr(input->failure, "the compressed data is cut off, damaged or not supported"));
	fw_input_close(input);
}

static void
a_pipe_gives_what_it_has_without_waiting_for_more(void **state FW_UNUSED)
{
	struct memory_file reading_end;
	struct fw_input *input;
	const uint8_t *bytes;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], plain, 24), 24);
	reading_end.descriptor = ends[0];
	snprintf(reading_end.path, sizeof(reading_end.path), "/proc/self/fd/%d", ends[0]);
	input = input_from(reading_end);
	assert_int_equal(fw_input_peek(input, 24, &bytes), 24);
	fw_input_close(input);
	close(ends[1]);
}

static void
an_input_that_is_read_ahead_starts_again_from_anywhere(void **state FW_UNUSED)
{
	const struct memory_file file =
		memory_file_of(packed, pack(ARCHIVE_FILTER_ZSTD, plain, LONG, packed));
	struct fw_input *input = fw_input_open_ahead(file.descriptor, "test", &error);

	close(file.descriptor);
	for (unsigned int round = 0; round < 3; round++) {
		assert_int_equal(matching_bytes(input), LONG);
		assert_null(input->failure);
		fw_input_rewind(input);
		assert_true(fw_input_skip(input, round * 100001));
		fw_input_rewind(input);
	}
	fw_input_close(input);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_format_is_read_also_in_several_members),
		cmocka_unit_test(every_cut_is_an_error),
		cmocka_unit_test(no_changed_byte_is_misread),
		cmocka_unit_test(a_later_gzip_member_is_checked_too),
		cmocka_unit_test(what_comes_well_before_a_cut_is_still_read),
		cmocka_unit_test(a_pipe_gives_what_it_has_without_waiting_for_more),
		cmocka_unit_test(an_input_that_is_read_ahead_starts_again_from_anywhere),
	};

	for (size_t at = 0; at < LONG; at++)
		plain[at] = 'a' + fw_mix(at / 3) % 16;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
