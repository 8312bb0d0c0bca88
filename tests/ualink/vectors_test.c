/* SPDX-License-Identifier: Apache-2.0 */
/* Fields and flits that were made without flitway's code. */
#include <jansson.h>

#include "ualink/codec.h"
#include "ualink/dl/crc.h"

#define AT(value, low) ((fw_u128)(value) << (low))
#define REGION UINT64_C(0x1abcdef12300000) /* that the cache holds for short requests */
#define VENDOR_READ 0x08
#define VENDOR_WRITE 0x2c

static uint32_t
part_or(fw_u128 field, enum fw_field_type type, const char *name, uint32_t otherwise)
{
	for (const struct fw_field_part *part = fw_field_layouts[type].parts; part->name; part++) {
		if (strcmp(part->name, name) == 0)
			return field_get(field, type, name);
	}
	return otherwise;
}

/* What a field means, by docs/wire.md. A short request is a Read. */
static struct fw_txn_header
meaning_of(fw_u128 field, enum fw_field_type type)
{
	const unsigned int length = part_or(field, type, "len", 0) + 1;
	struct fw_txn_header header = {
		.src = part_or(field, type, "src", 0),
		.dst = field_get(field, type, "dst"),
		.tag = field_get(field, type, "tag"),
		.vc = field_get(field, type, "vc"),
		.asi = part_or(field, type, "asi", 0),
		.meta = part_or(field, type, "meta", 0),
		.status = part_or(field, type, "status", 0),
		.offset = part_or(field, type, "offset", 0),
	};

	header.credit_pool = field_get(field, type, "pool") ? FW_POOL : header.vc;
	if (type == FW_FIELD_SHORT_REQUEST) {
		header.command = FW_READ;
		header.attr = 0xff;
		header.address = REGION + 64 * field_get(field, type, "addr");
		header.length = 64 * length;
	} else if (type == FW_FIELD_REQUEST) {
		header.command = field_get(field, type, "cmd");
		header.attr = field_get(field, type, "attr");
		header.address = 4 * field_get(field, type, "addr");
		header.length = 4 * length;
		if (header.command < 0x20) {
			header.read_beats = field_get(field, type, "beats");
		} else {
			header.beats = field_get(field, type, "beats") + 1;
			header.halves = 2 * header.beats + 1;
		}
	} else {
		header.kind = FW_RESPONSE;
		header.beats = length * part_or(field, type, "read", 1);
		header.halves = 2 * header.beats;
		header.last = part_or(field, type, "last", header.beats > 0);
		header.has_source = type == FW_FIELD_RESPONSE;
	}
	return header;
}

/* A codec whose stream has the field, and as many halves of zeros as follow it. */
static struct codec *
codec_with(fw_u128 field, enum fw_field_type type, unsigned int halves)
{
	struct codec *codec = codec_create();

	memcpy(codec_flit(codec, 0), &field, sizeof(field));
	for (unsigned int flit = 0; flit < halves / 2; flit++)
		codec_flit(codec, 0);
	if (type == FW_FIELD_SHORT_REQUEST) {
		const uint16_t row = field_get(field, type, "dst");
		const unsigned int way = field_get(field, type, "cway");

		fw_address_cache_load(&codec->parser.cache, row, way, REGION);
		fw_address_cache_load(&codec->encoder.cache, row, way, REGION);
	}
	return codec;
}

/* Vectors are random bits. This changes as few as it can, so that a sender may send the field. */
static void
make_lawful(fw_u128 *field, enum fw_field_type type)
{
	struct codec *codec = codec_with(*field, type, 0);
	const bool refused = codec_parse(codec)[0] != '\0';

	codec_destroy(codec);
	if (refused && type == FW_FIELD_REQUEST) {
		field_set(field, type, "cmd",
			  field_get(*field, type, "cmd") < 0x20 ? VENDOR_READ : VENDOR_WRITE);
	} else if (type == FW_FIELD_SHORT_REQUEST) {
		field_set(field, type, "cmd", FW_SHORT_READ);
		if (field_get(*field, type, "addr") % 4 + field_get(*field, type, "len") > 3)
			field_set(field, type, "len", 0);
	}
}

static void
check_transaction(fw_u128 field, enum fw_field_type type)
{
	struct fw_txn *txn;
	struct codec *codec;
	uint32_t encoded_at;

	make_lawful(&field, type);
	codec = codec_with(field, type, meaning_of(field, type).halves);
	txn = codec_txn(codec);
	txn->header = meaning_of(field, type);
	fw_txn_append(&codec->sent, txn);
	codec_assert_delivered(codec);

	/* What a sender is free to choose, flitway chooses this way. */
	if (type == FW_FIELD_REQUEST) {
		field_set(&field, type, "cload", 0);
		field_set(&field, type, "cway", 0);
	} else if (type == FW_FIELD_SHORT_REQUEST) {
		field_set(&field, type, "meta", field_get(field, type, "meta") % 4);
	} else if (!part_or(field, type, "read", 1)) {
		field_set(&field, type, "len", 0);
	}
	txn = codec_txn(codec);
	txn->header = meaning_of(field, type);
	encoded_at = codec->stream.tail;
	codec->encoder.keep_source = true;
	fw_tl_encoder_push(&codec->encoder, txn);
	codec_encode(codec);
	assert_memory_equal(codec->stream.bytes + encoded_at, &field, sizeof(field));
	codec_destroy(codec);
}

static void
check_credits(fw_u128 field)
{
	const struct fw_field_part *parts = fw_field_layouts[FW_FIELD_CREDITS].parts;
	struct codec *codec = codec_with(field, FW_FIELD_CREDITS, 0);

	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		const uint32_t value = field_get(field, FW_FIELD_CREDITS, parts[which].name);
		const unsigned int bits = which < FW_REQUEST_DATA ? 3 : 5;
		const uint32_t count = value % (1 << bits);
		const unsigned int credit_pool = value >> bits & 4 ? value >> bits & 3 : FW_POOL;

		codec->rx_credits.owed.of[which][credit_pool] =
			codec->rx_credits.owed_total[which] = count;
		/* Bits that mean nothing are sent as zero. */
		if (credit_pool == FW_POOL || count == 0)
			field_set(&field, FW_FIELD_CREDITS, parts[which].name, count);
	}
	assert_string_equal(codec_parse(codec), "");
	assert_memory_equal(&codec->tx_credits.counts, &codec->rx_credits.owed,
			    sizeof(codec->rx_credits.owed));
	fw_tl_encode_credits(&codec->encoder, &codec->stream, 2 * FW_TL_FLIT);
	assert_memory_equal(codec->stream.bytes + FW_TL_FLIT, &field, sizeof(field));
	codec_destroy(codec);
}

static void
check_field(enum fw_field_type type, const char *parts, fw_u128 wanted)
{
	const fw_u128 field = field_of(type, parts);

	assert_memory_equal(&field, &wanted, sizeof(field));
	if (type == FW_FIELD_CREDITS)
		check_credits(field);
	else
		check_transaction(field, type);
}

static void
each_field_has_its_parts_where_the_specification_puts_them(void **state FW_UNUSED)
{
	check_field(FW_FIELD_CREDITS,
		    "request_commands=45 response_commands=7 request_data=31 response_data=241",
		    AT(45, 22) | AT(7, 16) | AT(31, 8) | 241);
	check_field(FW_FIELD_REQUEST,
		    "cmd=0x28 vc=3 asi=3 tag=1027 pool=1 attr=131 len=33 meta=133 "
		    "addr=0x40000000000001 src=515 dst=517 cload=1 cway=3 beats=2",
		    AT(1, 124) | AT(0x28, 118) | AT(3, 116) | AT(3, 114) | AT(1027, 103) |
			    AT(1, 102) | AT(131, 94) | AT(33, 88) | AT(133, 80) |
			    AT(0x40000000000001, 25) | AT(515, 15) | AT(517, 5) | AT(1, 4) |
			    AT(3, 2) | 2);
	check_field(FW_FIELD_RESPONSE,
		    "vc=2 tag=1027 pool=1 len=3 offset=1 status=8 read=1 last=0 src=515 dst=517",
		    AT(2, 60) | AT(2, 58) | AT(1027, 47) | AT(1, 46) | AT(3, 44) | AT(1, 42) |
			    AT(8, 38) | AT(1, 37) | AT(515, 26) | AT(517, 16));
	check_field(
		FW_FIELD_SHORT_REQUEST,
		"cmd=6 vc=2 asi=1 tag=1027 pool=1 len=2 meta=5 addr=8193 src=515 dst=517 cway=3",
		AT(3, 60) | AT(6, 57) | AT(2, 55) | AT(1, 53) | AT(1027, 42) | AT(1, 41) |
			AT(2, 39) | AT(5, 36) | AT(8193, 22) | AT(515, 12) | AT(517, 2) | 3);
	check_field(FW_FIELD_SHORT_BEAT, "vc=2 tag=1027 pool=1 dst=517 offset=2 last=1",
		    AT(4, 28) | AT(2, 26) | AT(1027, 15) | AT(1, 14) | AT(517, 4) | AT(2, 2) |
			    AT(1, 1));
	check_field(FW_FIELD_SHORT_RESPONSE, "vc=1 tag=1027 dst=517 len=2 read=1",
		    AT(5, 28) | AT(1, 26) | AT(1027, 15) | AT(517, 4) | AT(2, 2) | AT(1, 1));
}

/* The list of that name in the vectors that the model in tests/wire made. */
static json_t *
load_vectors(const char *name)
{
	const char *folder = getenv("FLITWAY_SOURCE");
	char *path = fw_format("%s/tests/wire/vectors.json", folder == NULL ? "." : folder);
	json_error_t error;
	json_t *all = json_load_file(path, 0, &error);
	json_t *list = json_incref(json_object_get(all, name));

	if (all == NULL)
		fail_msg("%s: %s", path, error.text);
	free(path);
	json_decref(all);
	assert_true(json_array_size(list) > 0);
	return list;
}

static void
read_bytes(const json_t *vector, void *bytes, size_t length)
{
	const char *hex = json_string_value(json_object_get(vector, "bytes"));

	assert_int_equal(strlen(hex), 2 * length);
	for (size_t at = 0; at < length; at++)
		((uint8_t *)bytes)[at] =
			strtoul((char[]){hex[2 * at], hex[2 * at + 1], 0}, NULL, 16);
}

static void
the_reference_fields_pass_the_table_the_parser_and_the_encoder(void **state FW_UNUSED)
{
	json_t *vectors = load_vectors("control_fields"), *vector, *value;
	const char *name;
	size_t index;

	json_array_foreach(vectors, index, vector) {
		const enum fw_field_type type = json_integer_value(json_object_get(vector, "type"));
		char *parts = fw_format("%s", "");
		fw_u128 wanted = 0;

		json_object_foreach(json_object_get(vector, "values"), name, value) {
			char *longer =
				fw_format("%s %s=%lld", parts, name, json_integer_value(value));

			free(parts);
			parts = longer;
		}
		read_bytes(vector, &wanted, FW_SECTOR * fw_field_layouts[type].sectors);
		check_field(type, parts, wanted);
		free(parts);
	}
	json_decref(vectors);
}

static void
the_reference_flits_are_made_and_read(void **state FW_UNUSED)
{
	/* A NOP, and then what the second vector's description says. */
	static const struct fw_flit_header headers[] = {{.number = 511},
							{FW_FLIT_ACK, true, 300 % 8, 77}};
	json_t *vectors = load_vectors("dl_flits");

	assert_int_equal(json_array_size(vectors), FW_COUNT(headers));
	for (size_t index = 0; index < FW_COUNT(headers); index++) {
		uint8_t wanted[FW_FLIT], made[FW_FLIT], sectors[FW_FLIT_PAYLOAD],
			read[FW_FLIT_PAYLOAD];
		struct fw_flit_header header;

		read_bytes(json_array_get(vectors, index), wanted, sizeof(wanted));
		for (size_t at = 0; at < sizeof(sectors); at++)
			sectors[at] = index * (at % 251);
		fw_flit_scatter(made, sectors, index * UINT64_C(0x9090909090));
		fw_flit_set_header(made, headers[index]);
		fw_flits_seal(made, 1);
		assert_memory_equal(made, wanted, sizeof(made));
		assert_true(fw_flit_is_intact(wanted));
		header = fw_flit_get_header(wanted);
		assert_memory_equal(&header, &headers[index], sizeof(header));
		fw_flit_gather(read, wanted);
		assert_memory_equal(read, sectors, sizeof(read));
	}
	json_decref(vectors);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_field_has_its_parts_where_the_specification_puts_them),
		cmocka_unit_test(the_reference_fields_pass_the_table_the_parser_and_the_encoder),
		cmocka_unit_test(the_reference_flits_are_made_and_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
