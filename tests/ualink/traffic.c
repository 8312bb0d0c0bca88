/* SPDX-License-Identifier: Apache-2.0 */
/* Makes and compares transactions, on the test's thread. */
#include "ualink/traffic.h"

#include "ualink/tl/credits.h"

/* Mostly from six regions, so that the four ways of a cache row are both hit and replaced. */
static uint64_t
random_block(struct fw_random *random)
{
	uint64_t region = fw_random_chance(random, 0.9) ? fw_mix(fw_random_below(random, 6))
							: fw_random_next(random);

	return (region << 20 | fw_random_below(random, 4096) * FW_BLOCK) % (UINT64_C(1) << 57);
}

static void
make_unusual_request(struct fw_random *random, struct fw_txn_header *request)
{
	static const uint8_t commands[] = {FW_WRITE_MSG, 0x08, 0x0f, 0x2c, 0x2f, 0x3c, 0x3f};
	const unsigned int beats = 1 + fw_random_below(random, FW_MAX_BEATS);

	request->command = commands[fw_random_below(random, FW_COUNT(commands))];
	request->address = random_block(random) + 4 * fw_random_below(random, 64);
	request->length = 4 + 4 * fw_random_below(random, 64);
	request->attr = fw_random_next(random);
	if (request->command < FW_FIRST_WITH_DATA) {
		request->read_beats = beats - 1;
	} else {
		request->beats = beats;
		request->halves = 2 * beats + 1;
	}
}

static void
make_request(struct fw_random *random, struct fw_txn *txn)
{
	const unsigned int unit = fw_random_chance(random, 0.7) ? FW_BEAT : 1;
	const unsigned int first = fw_random_below(random, FW_BLOCK / unit);
	const unsigned int length = unit * (1 + fw_random_below(random, FW_BLOCK / unit - first));
	const uint64_t address = random_block(random) + first * unit;
	const unsigned int choice = fw_random_below(random, 10);

	txn->header.asi = fw_random_below(random, 4);
	txn->header.meta = fw_random_below(random, fw_random_chance(random, 0.8) ? 4 : 256);
	if (choice < 3) {
		fw_request_read(txn, address, length);
	} else if (choice < 8) {
		fw_request_write(txn, address, length);
		if (choice == 3 && txn->header.command == FW_WRITE_FULL) {
			txn->header.command = FW_WRITE;
			txn->header.halves++;
		}
	} else if (choice == 8) {
		struct fw_atomic atomic = {.op = fw_random_below(random, FW_ATOMIC_OPS)};

		atomic.bytes = 1 << fw_random_below(random, 4);
		atomic.fetch = fw_random_below(random, 2);
		fw_request_atomic(txn, address - address % atomic.bytes, &atomic);
	} else {
		make_unusual_request(random, &txn->header);
	}
}

static void
make_response(struct fw_random *random, struct fw_txn_header *response)
{
	static const uint8_t errors[] = {2, 3, 6, 8};

	response->beats = fw_random_below(random, FW_MAX_BEATS + 1);
	response->halves = 2 * response->beats;
	response->last = response->beats > 0;
	response->has_source = true;
	if (fw_random_chance(random, 0.2))
		response->status = errors[fw_random_below(random, FW_COUNT(errors))];
	if (response->beats == 1) {
		response->offset = fw_random_below(random, FW_MAX_BEATS);
		response->last = fw_random_below(random, 2);
	}
}

void
make_random_txn(struct fw_random *random, enum fw_txn_kind kind, struct fw_txn *txn)
{
	struct fw_txn_header *header = &txn->header;
	const uint32_t ids = fw_random_chance(random, 0.9) ? 2 : FW_MAX_ACCELERATORS;

	*header = (struct fw_txn_header){.kind = kind, .credit_pool = FW_POOL};
	header->src = fw_random_below(random, ids);
	header->dst = fw_random_below(random, ids);
	header->tag = fw_random_below(random, FW_TAGS);
	header->vc = fw_random_below(random, FW_CHANNELS);
	if (kind == FW_REQUEST)
		make_request(random, txn);
	else
		make_response(random, header);
	if (fw_random_chance(random, 0.03))
		header->poisoned = fw_random_below(random, 1 << header->beats);
	fill_at_random(random, txn->payload, header->halves * FW_HALF);
}

void
assert_same_txn(const struct fw_txn *sent, const struct fw_txn *received)
{
	const struct fw_txn_header *wanted = &sent->header, *got = &received->header;

	assert_int_equal(got->kind, wanted->kind);
	assert_int_equal(got->dst, wanted->dst);
	assert_int_equal(got->tag, wanted->tag);
	assert_int_equal(got->vc, wanted->vc);
	assert_int_equal(got->beats, wanted->beats);
	assert_int_equal(got->halves, wanted->halves);
	assert_int_equal(got->poisoned, wanted->poisoned);
	if (got->kind == FW_REQUEST || got->has_source)
		assert_int_equal(got->src, wanted->src);
	if (got->kind == FW_REQUEST) {
		assert_int_equal(got->command, wanted->command);
		assert_int_equal(got->address, wanted->address);
		assert_int_equal(got->length, wanted->length);
		assert_int_equal(got->asi, wanted->asi);
		assert_int_equal(got->attr, wanted->attr);
		assert_int_equal(got->meta, wanted->meta);
		assert_int_equal(got->read_beats, wanted->read_beats);
	} else {
		assert_int_equal(got->status, wanted->status);
		assert_int_equal(got->offset, wanted->offset);
		assert_int_equal(got->last, wanted->last);
	}
	for (unsigned int half = 0; half < got->halves; half++) {
		const uint8_t *bytes = received->payload + half * FW_HALF;

		assert_true(got->poisoned >> half / 2 & 1
				    ? is_filled_with(bytes, FW_HALF, 0)
				    : memcmp(bytes, sent->payload + half * FW_HALF, FW_HALF) == 0);
	}
}
