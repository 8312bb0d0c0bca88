/* SPDX-License-Identifier: Apache-2.0 */
/* Capture files, built here word by word in both byte orders. */
#include "decode/traces.h"
#include "files/capture_writer.h"

#define WORDS(...) put_words((const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)

static uint8_t file[2 * FW_MAX_PACKET];
static size_t file_length, packet_ends[8];
static bool big_endian;

struct wanted {
	uint32_t link_type, length, wire_length;
	fw_time time;
};

static const struct wanted in_pcapng[] = {
	{1, 5, 900, 7 * FW_US},
	{113, 801, 785, 100 * FW_SECOND + 7},
	{276, 6, 20, 0},
	{276, 0, 0, FW_SECOND / 2},
};

static const struct wanted in_pcap[] = {
	{101, 60, 60, UINT64_C(0xf0000000) * FW_SECOND + 9},
	{101, 3, 70, 5},
};

static void
put_words(const uint32_t *words, size_t count)
{
	for (size_t index = 0; index < count; index++, file_length += 4)
		fw_store32(file + file_length,
			   big_endian ? __builtin_bswap32(words[index]) : words[index]);
}

static uint32_t
halves(uint32_t first, uint32_t second)
{
	return big_endian ? first << 16 | second : second << 16 | first;
}

static uint32_t
first_byte(uint32_t byte)
{
	return big_endian ? byte << 24 : byte;
}

static void
put_data(uint32_t length, uint32_t padded)
{
	for (uint32_t at = 0; at < padded; at++)
		file[file_length++] = at < length ? at + length : 0;
}

static void
end_packet(unsigned int index, uint32_t block_length)
{
	if (block_length > 0)
		WORDS(block_length);
	packet_ends[index] = file_length;
}

/* Two sections of opposite byte order, with each kind of packet block and a block of no interest.
 */
static void
build_pcapng(bool starts_big_endian)
{
	file_length = 0;
	big_endian = starts_big_endian;
	WORDS(0x0a0d0d0a, 28, 0x1a2b3c4d, halves(1, 0), ~0U, ~0U, 28);
	WORDS(1, 20, halves(1, 0), 96, 20);
	WORDS(1, 44, halves(113, 0), 0, halves(9, 1), first_byte(9), halves(14, 8),
	      big_endian ? 0 : 100, big_endian ? 100 : 0, 0, 44);
	WORDS(6, 40, 0, 0, 7, 5, 900);
	put_data(5, 8);
	end_packet(0, 40);
	WORDS(5, 24, 0, 0, 0, 24);
	WORDS(2, 836, halves(1, 3), 0, 7, 801, 785);
	put_data(801, 804);
	end_packet(1, 836);
	big_endian = !big_endian;
	WORDS(0x0a0d0d0a, 28, 0x1a2b3c4d, halves(1, 0), ~0U, ~0U, 28);
	WORDS(1, 28, halves(276, 0), 6, halves(9, 1), first_byte(0x83), 28);
	WORDS(3, 24, 20);
	put_data(6, 8);
	end_packet(2, 24);
	WORDS(6, 32, 0, 0, 4, 0, 0);
	end_packet(3, 32);
}

/* Its snap length is less than its first record. */
static void
build_pcap(bool is_big_endian)
{
	file_length = 0;
	big_endian = is_big_endian;
	WORDS(0xa1b23c4d, halves(2, 4), 0, 0, 40, 101);
	for (unsigned int index = 0; index < FW_COUNT(in_pcap); index++) {
		const struct wanted *packet = &in_pcap[index];

		WORDS(packet->time / FW_SECOND, packet->time % FW_SECOND, packet->length,
		      packet->wire_length);
		put_data(packet->length, packet->length);
		end_packet(index, 0);
	}
}

/* Checks `count` packets, and returns what the read after them gives. */
static int
read_back(struct fw_input *input, const struct wanted *wanted, size_t count, struct fw_error *error)
{
	struct fw_capture_reader *reader = fw_capture_reader_open(input, error);
	struct fw_packet packet;
	int result;

	assert_non_null(reader);
	for (; count > 0; count--, wanted++) {
		assert_int_equal(fw_capture_read(reader, &packet, error), 1);
		assert_int_equal(packet.interface->link_type, wanted->link_type);
		assert_int_equal(packet.length, wanted->length);
		assert_int_equal(packet.wire_length, wanted->wire_length);
		assert_int_equal(fw_packet_time(&packet), wanted->time);
		for (uint32_t at = 0; at < packet.length; at++)
			assert_int_equal(packet.bytes[at], (uint8_t)(at + packet.length));
	}
	result = fw_capture_read(reader, &packet, error);
	fw_capture_reader_close(reader);
	fw_input_close(input);
	return result;
}

static void
every_cut_gives_the_whole_records_before_it(void **state FW_UNUSED)
{
	for (unsigned int variant = 0; variant < 4; variant++) {
		const struct wanted *wanted = variant < 2 ? in_pcap : in_pcapng;
		struct fw_error error;
		size_t whole = 0;

		(variant < 2 ? build_pcap : build_pcapng)(variant % 2);
		for (size_t length = 28; length <= file_length; length++) {
			const bool at_end = length == packet_ends[whole];
			int result;

			whole += at_end;
			result = read_back(input_of(file, length), wanted, whole, &error);
			if (variant < 2 || at_end || length % 4 != 0)
				assert_int_equal(result, at_end ? 0 : -1);
			if (result < 0)
				assert_non_null(strstr(error.text, "is cut off"));
		}
	}
}

static void
a_cut_names_its_record_and_offset(void **state FW_UNUSED)
{
	struct fw_error error;

	build_pcap(false);
	assert_int_equal(read_back(input_of(file, file_length - 1), in_pcap, 1, &error), -1);
	assert_string_equal(error.text, "test: record 2, at offset 100, is cut off");
	build_pcapng(false);
	fw_store32(file + packet_ends[1] - 4, 0);
	assert_int_equal(read_back(input_of(file, file_length), in_pcapng, 1, &error), -1);
	assert_string_equal(
		error.text,
		"test: record 2, at offset 156, is damaged: a block's two lengths differ");
}

static void
records_may_have_262144_bytes_and_no_more(void **state FW_UNUSED)
{
	for (uint32_t length = FW_MAX_PACKET; length <= FW_MAX_PACKET + 1; length++) {
		const bool fits = length == FW_MAX_PACKET;
		struct fw_error error;

		build_pcap(false);
		file_length = 24;
		WORDS(0, 0, length, length);
		put_data(length, length);
		assert_int_equal(read_back(input_of(file, file_length),
					   &(struct wanted){101, length, length, 0}, fits, &error),
				 fits ? 0 : -1);
	}
}

/* The first pass finds what the output must be, and the second writes it. */
static struct fw_input *
copy_of_file(bool wants_pcapng)
{
	struct memory_file copy = memory_file_of("", 0);
	struct fw_capture_writer *writer = NULL;
	struct fw_capture_needs needs = {0};
	struct fw_error error;

	for (unsigned int pass = 0; pass < 2; pass++) {
		struct fw_input *input = input_of(file, file_length);
		struct fw_capture_reader *reader = fw_capture_reader_open(input, &error);
		struct fw_packet packet;

		while (fw_capture_read(reader, &packet, &error) > 0) {
			if (pass == 0)
				fw_capture_needs_add(&needs, &packet);
			else
				fw_capture_writer_add_packet(writer, &packet);
		}
		if (pass == 0)
			writer = fw_capture_writer_open(copy.path, &needs, reader->interfaces,
							reader->interface_count, &error);
		fw_capture_reader_close(reader);
		fw_input_close(input);
	}
	assert_int_equal(needs.pcapng, wants_pcapng);
	assert_int_equal(fw_capture_writer_close(writer, &error), 0);
	return input_from(copy);
}

static void
packets_are_written_back_unchanged(void **state FW_UNUSED)
{
	struct fw_error error;

	build_pcap(true);
	assert_int_equal(read_back(copy_of_file(false), in_pcap, FW_COUNT(in_pcap), &error), 0);
	build_pcapng(true);
	assert_int_equal(read_back(copy_of_file(true), in_pcapng, FW_COUNT(in_pcapng), &error), 0);
}

/* A name, a speed, a checksum's length, and an option that asks not to be copied. */
static void
build_with_options(bool is_big_endian)
{
	file_length = 0;
	big_endian = is_big_endian;
	WORDS(0x0a0d0d0a, 28, 0x1a2b3c4d, halves(1, 0), ~0U, ~0U, 28);
	WORDS(1, 60, halves(1, 0), 0, halves(2, 3));
	put_data(3, 4);
	WORDS(halves(8, 8), big_endian ? 2 : 1, big_endian ? 1 : 2, halves(19372, 4), 7);
	WORDS(halves(13, 1), first_byte(4), 0, 60);
	WORDS(6, 32, 0, 0, 0, 0, 0, 32);
}

static void
interface_options_survive_in_either_byte_order(void **state FW_UNUSED)
{
	static const uint32_t options[] = {2 | 3 << 16,	 0x050403, 8 | 8 << 16, 1, 2,
					   13 | 1 << 16, 4};

	for (unsigned int variant = 0; variant < 4; variant++) {
		const bool as_pcapng = variant >= 2;
		struct fw_capture_reader *reader;
		struct fw_packet packet;
		struct fw_input *input;
		struct fw_error error;

		build_with_options(variant % 2);
		/* A packet of another link type makes the copy a pcapng. */
		if (as_pcapng)
			WORDS(1, 20, halves(113, 0), 0, 20, 6, 32, 1, 0, 0, 0, 0, 32);
		input = copy_of_file(as_pcapng);
		reader = fw_capture_reader_open(input, &error);
		assert_int_equal(fw_capture_read(reader, &packet, &error), 1);
		assert_int_equal(packet.interface->link_type, 0x24000001);
		assert_int_equal(packet.interface->options_length, as_pcapng ? sizeof(options) : 0);
		if (as_pcapng)
			assert_memory_equal(packet.interface->options, options, sizeof(options));
		fw_capture_reader_close(reader);
		fw_input_close(input);
	}
}

static void
a_full_disk_is_reported(void **state FW_UNUSED)
{
	struct fw_error error;

	assert_int_equal(fw_capture_writer_close(
				 fw_capture_writer_open_ethernet("/dev/full", &error), &error),
			 -1);
	assert_string_equal(error.text, "/dev/full: cannot be written: No space left on device");
}

static void
the_carrier_is_found_behind_any_header_and_tags(void **state FW_UNUSED)
{
	static const struct {
		uint32_t link_type, type_at, header;
	} kinds[] = {{1, 12, 14}, {113, 14, 16}, {276, 0, 20}};

	for (unsigned int variant = 0; variant < 3 * FW_COUNT(kinds); variant++) {
		const struct fw_interface interface = {.link_type = kinds[variant / 3].link_type};
		uint32_t type_at = kinds[variant / 3].type_at, end = kinds[variant / 3].header;
		uint8_t bytes[64] = {0};
		struct fw_packet packet = {.bytes = bytes, .interface = &interface};

		for (unsigned int tag = 0; tag < variant % 3; tag++, type_at = end + 2, end += 4) {
			bytes[type_at] = tag == 0 ? 0x88 : 0x81;
			bytes[type_at + 1] = tag == 0 ? 0xa8 : 0x00;
		}
		bytes[type_at] = 0x88;
		bytes[type_at + 1] = 0xb5;
		for (; packet.length < sizeof(bytes); packet.length++)
			assert_ptr_equal(fw_packet_carrier(&packet),
					 packet.length < end ? NULL : bytes + end);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cut_gives_the_whole_records_before_it),
		cmocka_unit_test(a_cut_names_its_record_and_offset),
		cmocka_unit_test(records_may_have_262144_bytes_and_no_more),
		cmocka_unit_test(interface_options_survive_in_either_byte_order),
		cmocka_unit_test(packets_are_written_back_unchanged),
		cmocka_unit_test(a_full_disk_is_reported),
		cmocka_unit_test(the_carrier_is_found_behind_any_header_and_tags),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
