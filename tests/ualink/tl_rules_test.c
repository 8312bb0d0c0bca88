/* SPDX-License-Identifier: Apache-2.0 */
/* What the parser makes of flits that flitway's encoder would not send. */
#include "ualink/codec.h"

#define WRITE_ONE_BEAT "cmd=0x29 len=15 pool=1"
#define READ_ONE_BEAT "cmd=3 len=15 attr=0xff pool=1"

static void
assert_fault(struct codec *codec, const char *fault)
{
	assert_string_equal(codec_parse(codec), fault);
	codec_destroy(codec);
}

/* Its stream has one flit, with this field in its first sectors. */
static struct codec *
codec_with(enum fw_field_type type, const char *parts)
{
	struct codec *codec = codec_create();

	field_put(codec_flit(codec, 0), 0, type, parts);
	return codec;
}

static void
a_request_of_a_wrong_shape_is_refused(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"cmd=3 addr=63", ""},
		{"cmd=3 addr=63 len=1", "a request crosses a 256-byte block"},
		{"cmd=0x28 addr=1 len=63 beats=3", "a request crosses a 256-byte block"},
		{"cmd=3 beats=1", "a read has BEATS set"},
		{"cmd=0x28 addr=15 len=1 beats=1", ""},
		{"cmd=0x28 addr=15 len=1", "a write's BEATS does not match its address and length"},
		{"cmd=0x29 len=15 beats=1",
		 "a write's BEATS does not match its address and length"},
		{"cmd=0x29 len=14", "a WriteFull is not whole aligned beats"},
		{"cmd=0x29 addr=8 len=15 beats=1", "a WriteFull is not whole aligned beats"},
		{"cmd=0x30 beats=1", "an atomic carries more than one beat"},
		{"cmd=0x32 beats=3", "an atomic carries more than one beat"},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++)
		assert_fault(codec_with(FW_FIELD_REQUEST, cases[index][0]), cases[index][1]);
}

static void
reserved_commands_and_field_types_are_refused(void **state FW_UNUSED)
{
	const uint64_t known = UINT64_C(0xf005f7000000ff08);

	for (unsigned int command = 0; command < 64; command++) {
		char *parts = fw_format("cmd=%u len=15", command);

		assert_fault(codec_with(FW_FIELD_REQUEST, parts),
			     known >> command & 1 ? "" : "reserved command");
		if (command < 8)
			assert_fault(codec_with(FW_FIELD_SHORT_REQUEST, strtok(parts, " ")),
				     command == 0 || command == 4 || command == 6
					     ? "a short request misses the address cache"
					     : "reserved short command");
		free(parts);
	}
	for (unsigned int type = FW_FIELD_TYPES; type < 16; type++) {
		struct codec *codec = codec_create();

		codec_flit(codec, 0)[type % 8 * FW_SECTOR + 3] = type << 4;
		assert_fault(codec, "reserved field type");
	}
}

static void
a_field_must_be_aligned_to_its_size(void **state FW_UNUSED)
{
	for (unsigned int sector = 0; sector <= 6; sector++) {
		const char *const misaligned = "a field is not aligned to its size";
		struct codec *codec = codec_create();

		field_put(codec_flit(codec, 0), sector, FW_FIELD_RESPONSE, "");
		assert_fault(codec, sector % 2 ? misaligned : "");
		if (sector > 4)
			continue;
		codec = codec_create();
		field_put(codec_flit(codec, 0), sector, FW_FIELD_REQUEST, READ_ONE_BEAT);
		assert_fault(codec, sector % 4 ? misaligned : "");
	}
}

static void
a_load_serves_the_very_next_field_in_its_own_row_and_way(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"dst=9 cway=2 addr=3 meta=7", ""},
		{"dst=9 cway=1", "a short request misses the address cache"},
		{"dst=8 cway=2", "a short request misses the address cache"},
		{"dst=9 cway=2 addr=3 len=1", "a request crosses a 256-byte block"},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct codec *codec =
			codec_with(FW_FIELD_REQUEST, "cmd=3 addr=0x1c0000 dst=9 cload=1 cway=2");

		field_put(codec->stream.bytes, 4, FW_FIELD_SHORT_REQUEST, cases[index][0]);
		assert_string_equal(codec_parse(codec), cases[index][1]);
		if (index == 0) {
			assert_int_equal(codec->received.tail->header.address, 0x7000c0);
			assert_int_equal(codec->received.tail->header.meta, 7);
			fw_tl_parser_restart(&codec->parser, &codec->received);
			field_put(codec_flit(codec, 0), 0, FW_FIELD_SHORT_REQUEST, cases[0][0]);
			assert_string_equal(codec_parse(codec), cases[1][1]);
		}
		codec_destroy(codec);
	}
}

static void
a_field_needs_each_credit_from_the_pool_that_it_names(void **state FW_UNUSED)
{
	for (unsigned int variant = 0; variant < 16; variant++) {
		const bool is_response = variant & 1, pool = variant & 2, data = variant & 4;
		const bool enough = variant & 8;
		char *parts =
			fw_format("%s vc=2 pool=%d",
				  is_response ? "read=1 len=1" : "cmd=0x29 len=31 beats=1", pool);
		struct codec *codec =
			codec_with(is_response ? FW_FIELD_RESPONSE : FW_FIELD_REQUEST, parts);
		int32_t *count = &codec->permitted.of[2 * data + is_response][pool ? FW_POOL : 2];

		*count = data + enough;
		if (enough) {
			assert_string_equal(codec_parse(codec), "");
			assert_int_equal(*count, 0);
			codec_destroy(codec);
		} else {
			assert_fault(codec, is_response ? "a response was sent without a credit"
							: "a request was sent without a credit");
		}
		free(parts);
	}
}

static void
credit_fields_are_checked(void **state FW_UNUSED)
{
	struct codec *codec = codec_with(FW_FIELD_CREDITS, "request_commands=1");

	field_put(codec->stream.bytes, 5, FW_FIELD_CREDITS, "request_commands=0x21 request_data=1");
	assert_fault(codec, "");
	codec = codec_with(FW_FIELD_CREDITS, "request_commands=1");
	/* The pool again: its channel bits mean nothing. */
	field_put(codec->stream.bytes, 5, FW_FIELD_CREDITS, "request_commands=0x09");
	assert_fault(codec, "two counts for one kind of credit in a control half");
	codec = codec_with(FW_FIELD_CREDITS, "response_data=31");
	codec->tx_credits.counts.of[FW_RESPONSE_DATA][FW_POOL] = INT32_MAX - 1;
	assert_fault(codec, "more credits than any buffer holds");
}

static void
fields_may_not_outrun_pacing(void **state FW_UNUSED)
{
	struct codec *codec = codec_create();
	uint8_t *flit;

	/* Two a flit against one that comes back: the allowance of four lasts for three flits. */
	for (unsigned int flits = 1; flits <= 4; flits++) {
		flit = codec_flit(codec, 0);
		field_put(flit, 0, FW_FIELD_REQUEST, READ_ONE_BEAT);
		field_put(flit, 4, FW_FIELD_REQUEST, READ_ONE_BEAT);
		assert_string_equal(codec_parse(codec),
				    flits < 4 ? "" : "requests come faster than pacing allows");
	}
	codec_destroy(codec);
	for (unsigned int more = 1; more <= 2; more++) {
		codec = codec_create();
		codec_flit(codec, 0);
		codec_flit(codec, 0);
		for (unsigned int index = 0; index < 8 + more; index++)
			field_put(codec->stream.bytes + index / 8 * FW_TL_FLIT, index % 8,
				  FW_FIELD_SHORT_RESPONSE, "");
		assert_fault(codec, more == 1 ? "" : "responses come faster than pacing allows");
	}
}

static void
halves_that_are_not_owed_are_refused(void **state FW_UNUSED)
{
	struct codec *codec;

	for (unsigned int with_messages = 0; with_messages < 2; with_messages++) {
		codec = codec_create();
		codec_flit(codec, 3 * with_messages);
		codec_flit(codec, 0)[63] = 1;
		assert_fault(codec, "an upper half holds something though nothing is owed");
	}
	codec = codec_create();
	codec_flit(codec, 2)[FW_HALF] = 0x02;
	assert_fault(codec, "reserved message type");
	codec = codec_create();
	codec_flit(codec, 1)[0] = FW_TL_POISON;
	assert_fault(codec, "poison where no data is owed");
	/* In the place of byte enables. */
	codec = codec_with(FW_FIELD_REQUEST, "cmd=0x28");
	codec_flit(codec, 2)[FW_HALF] = FW_TL_POISON;
	assert_fault(codec, "poison where no data is owed");
}

static void
messages_only_delay_the_halves_that_are_owed(void **state FW_UNUSED)
{
	struct codec *codec = codec_with(FW_FIELD_REQUEST, "cmd=0x29 len=31 beats=1");
	const struct fw_txn *txn;

	/* Control, 1; no-op, 2; 3, no-op; two no-ops; a no-op in the place of control, 4. */
	memset(codec->stream.bytes + FW_HALF, 1, FW_HALF);
	memset(codec_flit(codec, 1) + FW_HALF, 2, FW_HALF);
	memset(codec_flit(codec, 2), 3, FW_HALF);
	codec_flit(codec, 3);
	assert_string_equal(codec_parse(codec), "");
	assert_int_equal(codec->received.count, 0);
	memset(codec_flit(codec, 1) + FW_HALF, 4, FW_HALF);
	assert_string_equal(codec_parse(codec), "");
	assert_int_equal(codec->received.count, 1);
	txn = codec->received.head;
	for (unsigned int half = 0; half < 4; half++)
		assert_true(is_filled_with(txn->payload + half * FW_HALF, FW_HALF, half + 1));
	assert_int_equal(txn->header.poisoned, 0);
	codec_destroy(codec);
}

static void
a_secure_link_has_tags_beside_its_fields(void **state FW_UNUSED)
{
	/* The low address bits are ciphertext, so this crosses no block. */
	struct codec *codec = codec_with(FW_FIELD_REQUEST, WRITE_ONE_BEAT " addr=63");
	uint8_t *flit = codec->stream.bytes;

	codec->parser.secure = true;
	field_put(flit, 4, FW_FIELD_RESPONSE, "tag=5");
	memset(flit + FW_HALF, 0xa1, 8);
	memset(flit + FW_HALF + 8, 0xa2, 8);
	memset(codec_flit(codec, 0), 0xdd, FW_TL_FLIT);
	assert_string_equal(codec_parse(codec), "");
	assert_int_equal(codec->received.count, 2);
	assert_true(is_filled_with(codec->received.head->auth_tag, 8, 0xa1));
	assert_true(is_filled_with(codec->received.head->payload, FW_BEAT, 0xdd));
	assert_true(is_filled_with(codec->received.tail->auth_tag, 8, 0xa2));

	/* A Write owes three halves. Beside the last, a control half holds only credits. */
	for (unsigned int with_field = 0; with_field < 2; with_field++) {
		field_put(codec_flit(codec, 0), 0, FW_FIELD_REQUEST, "cmd=0x28");
		codec_flit(codec, 0);
		field_put(codec_flit(codec, 0), 0,
			  with_field ? FW_FIELD_RESPONSE : FW_FIELD_CREDITS,
			  with_field ? "" : "request_data=1");
		assert_string_equal(codec_parse(codec),
				    with_field ? "no room for authentication tags" : "");
		assert_int_equal(codec->received.count, 3);
	}
	codec_destroy(codec);

	for (unsigned int fields = 4; fields <= 5; fields++) {
		codec = codec_create();
		codec->parser.secure = true;
		flit = codec_flit(codec, 0);
		for (unsigned int sector = 0; sector < fields; sector++)
			field_put(flit, sector, FW_FIELD_SHORT_RESPONSE, "");
		assert_fault(codec, fields == 4 ? "" : "no room for authentication tags");
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_of_a_wrong_shape_is_refused),
		cmocka_unit_test(reserved_commands_and_field_types_are_refused),
		cmocka_unit_test(a_field_must_be_aligned_to_its_size),
		cmocka_unit_test(a_load_serves_the_very_next_field_in_its_own_row_and_way),
		cmocka_unit_test(a_field_needs_each_credit_from_the_pool_that_it_names),
		cmocka_unit_test(credit_fields_are_checked),
		cmocka_unit_test(fields_may_not_outrun_pacing),
		cmocka_unit_test(halves_that_are_not_owed_are_refused),
		cmocka_unit_test(messages_only_delay_the_halves_that_are_owed),
		cmocka_unit_test(a_secure_link_has_tags_beside_its_fields),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
