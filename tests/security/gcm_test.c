/* SPDX-License-Identifier: Apache-2.0 */
/* Holds each AES-GCM kernel equal to intel-ipsec-mb, and that to published vectors, on one thread.
 */
#include "security/gcm.h"

#include <intel-ipsec-mb.h>

#include "security/by_the_book.h"
#include "security/each_kernel.h"

#define MOST_MESSAGES 16
#define LONGEST_STRIDE (2 + FW_GCM_LONGEST_REST + FW_GCM_WIDEST)

static IMB_MGR *library;

static void
the_library_gives_the_published_answers(FW_UNUSED void **state)
{
	static const struct {
		const char *key, *iv, *additional, *plain, *cipher, *tag;
	} vectors[] = {
		/* McGrew and Viega, test case 16 */
		{"feffe9928665731c6d6a8f9467308308feffe9928665731c6d6a8f9467308308",
		 "cafebabefacedbaddecaf888", "feedfacedeadbeeffeedfacedeadbeefabaddad2",
		 "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
		 "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39",
		 "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa"
		 "8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662",
		 "76fc6ece0f4e1768cddf8853bb2d551b"},
		/* NIST CAVP, gcmEncryptExtIV256 */
		{"92e11dcdaa866f5ce790fd24501f92509aacf4cb8b1339d50c9c1240935dd08b",
		 "ac93a1a6145299bde902f21a", "1e0889016f67601c8ebea4943bc23ad6",
		 "2d71bcfa914e4ac045b2aa60955fad24", "8995ae2e6df3dbf96fac7b7137bae67f",
		 "eca5aa77d51d4a0a14d9c51e1da474ab"},
		/* IEEE 802.1 MACsec */
		{"e3c08a8f06c6e3ad95a70557b23f75483ce33021a9c72b7025666204c69c0b72",
		 "12153524c0895e81b2c28465",
		 "d609b1f056637a0d46df998d88e5222ab2c2846512153524c0895e8108000f101112131415161718"
		 "191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f30313233340001",
		 "", "", "2f0bc5af409e06d609ea8b7d0fa5ea50"},
	};

	for (size_t i = 0; i < FW_COUNT(vectors); i++) {
		uint8_t iv[16], additional[128], text[128], tag[16];
		const size_t described = from_hex(additional, vectors[i].additional);
		const size_t length = from_hex(text, vectors[i].plain);
		struct gcm_context_data context;
		struct gcm_key_data expanded FW_ALIGNED;
		struct fw_key key;

		from_hex(key.bytes, vectors[i].key);
		from_hex(iv, vectors[i].iv);
		IMB_AES256_GCM_PRE(library, key.bytes, &expanded);
		IMB_AES256_GCM_ENC(library, &expanded, &context, text, text, length, iv, additional,
				   described, tag, 16);
		assert_hex(text, vectors[i].cipher);
		assert_hex(tag, vectors[i].tag);
		memset(tag, 0, sizeof(tag));
		IMB_AES256_GCM_DEC(library, &expanded, &context, text, text, length, iv, additional,
				   described, tag, 16);
		assert_hex(text, vectors[i].plain);
		assert_hex(tag, vectors[i].tag);
	}
}

static void
fill(struct fw_random *random, void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = fw_random_next(random);
}

static void
check_batch(const struct fw_gcm_kernel *kernel, struct fw_random *random, struct fw_gcm_shape shape)
{
	const unsigned int count = 1 + fw_random_below(random, MOST_MESSAGES);
	const unsigned int stride = (2 + shape.rest_blocks + kernel->width - 1) & -kernel->width;
	const size_t length = (size_t)(1 + shape.rest_blocks) * FW_AES_BLOCK;
	/* The count carries into one of its upper bytes. */
	const uint32_t first_iv = (UINT32_C(256) << fw_random_below(random, 3) * 8) - count / 2;
	fw_aes_block key_stream[MOST_MESSAGES * LONGEST_STRIDE + FW_GCM_OVERRUN];
	fw_aes_block texts[MOST_MESSAGES][LONGEST_STRIDE] = {0};
	struct fw_gcm_head heads[MOST_MESSAGES] = {0};
	uint64_t tags[MOST_MESSAGES], hashes[MOST_MESSAGES];
	const uint8_t *rests[MOST_MESSAGES];
	struct gcm_key_data theirs FW_ALIGNED;
	struct fw_gcm_key ours;
	struct fw_key key;

	fill(random, key.bytes, sizeof(key.bytes));
	IMB_AES256_GCM_PRE(library, key.bytes, &theirs);
	kernel->expand(&ours, &key);
	kernel->key_stream(&ours, key_stream, first_iv, stride, count);
	for (size_t i = 0; i < count; i++) {
		const uint32_t iv[4] = {0, 0, htobe32(first_iv + i)};
		struct gcm_context_data context;
		fw_aes_block plain[LONGEST_STRIDE];

		fill(random, plain, length);
		fill(random, heads[i].additional, shape.additional_bytes);
		IMB_AES256_GCM_ENC(library, &theirs, &context, (uint8_t *)texts[i],
				   (uint8_t *)plain, length, (const uint8_t *)iv,
				   (uint8_t *)heads[i].additional, shape.additional_bytes,
				   (uint8_t *)&tags[i], sizeof(tags[i]));
		for (size_t block = 0; block <= shape.rest_blocks; block++)
			plain[block] ^= key_stream[i * stride + 1 + block];
		assert_memory_equal(plain, texts[i], length);
		heads[i].first = texts[i][0];
		heads[i].lengths = fw_gcm_lengths(shape);
		rests[i] = (const uint8_t *)&texts[i][1];
	}
	kernel->hash(&ours, hashes, heads, rests, shape, count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(hashes[i] ^ key_stream[i * stride][0], tags[i]);
}

static void
check_every_shape(const struct fw_gcm_kernel *kernel)
{
	for (uint64_t seed = 0; seed < seeds(2); seed++) {
		struct fw_random random = {seed};

		for (unsigned int bytes = 0; bytes <= FW_GCM_LONGEST_ADDITIONAL; bytes++)
			for (unsigned int blocks = 0; blocks <= FW_GCM_LONGEST_REST; blocks++)
				check_batch(kernel, &random, (struct fw_gcm_shape){bytes, blocks});
	}
}

static void
every_kernel_agrees_with_the_library(FW_UNUSED void **state)
{
	for_each_kernel(check_every_shape);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_library_gives_the_published_answers),
		cmocka_unit_test(every_kernel_agrees_with_the_library),
	};
	int failed;

	library = alloc_mb_mgr(0);
	init_mb_mgr_auto(library, NULL);
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	free_mb_mgr(library);
	return failed;
}
