/* SPDX-License-Identifier: Apache-2.0 */
/* Checks key files, which node holds which key, and the memory that keys lie in. */
#include <fcntl.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "config/pods.h"
#include "security/by_the_book.h"
#include "security/key_file.h"
#include "security/node_keys.h"
#include "security/secret.h"

#define HALF_A_KEY "00112233445566778899aabbccddeeff"
#define DIGITS HALF_A_KEY HALF_A_KEY
#define SWITCH 4
#define STRANGER 54321 /* a user and a group that the test does not run as */

static char folder[] = "/tmp/flitway-keys-XXXXXX";
static struct fw_key known;

static void
write_file(const char *path, const void *bytes, size_t length)
{
	const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(write(file, bytes, length), length);
	close(file);
}

static void
assert_read(const void *bytes, size_t length, enum fw_key_kind kind)
{
	struct fw_error error;
	struct fw_key key;

	write_file("key", bytes, length);
	assert_int_equal(fw_key_file_read(&key, "key", kind, &error), kind);
	assert_memory_equal(key.bytes, known.bytes, FW_KEY_SIZE);
}

static void
assert_file_refused(const char *path, enum fw_key_kind wanted, const char *cause)
{
	struct fw_error error;
	struct fw_key key;

	assert_int_equal(fw_key_file_read(&key, path, wanted, &error), -1);
	assert_contains(error.text, path);
	assert_contains(error.text, cause);
	assert_null(strstr(error.text, "1122"));
	assert_true(is_filled_with(key.bytes, FW_KEY_SIZE, 0));
}

static void
files_are_read_however_they_were_saved(FW_UNUSED void **state)
{
	static const char *const texts[] = {
		DIGITS,
		DIGITS "\n",
		DIGITS "\r\n",
		"\xef\xbb\xbf" DIGITS "\r\n\r\n",
		" " HALF_A_KEY "\n00112233445566778899AABBCCDDEEFF \n",
	};
	static const char vpod[] = "flitway-vpod-key " DIGITS "\n";
	static const char of_switch[] = "flitway-switch-key " DIGITS "\r\n";
	uint8_t bytes[256] = {0xff, 0xfe};

	for (size_t i = 0; i < FW_COUNT(texts); i++)
		assert_read(texts[i], strlen(texts[i]), FW_KEY_UNLABELLED);
	assert_read(vpod, strlen(vpod), FW_KEY_VPOD);
	assert_read(of_switch, strlen(of_switch), FW_KEY_SWITCH);
	for (size_t i = 0; i < strlen(vpod); i++)
		bytes[2 + 2 * i] = vpod[i];
	assert_read(bytes, 2 + 2 * strlen(vpod), FW_KEY_VPOD);
	memcpy(mempcpy(bytes, known.bytes, FW_KEY_SIZE), "\r\n", 3);
	assert_read(bytes, FW_KEY_SIZE, FW_KEY_UNLABELLED);
	assert_read(bytes, FW_KEY_SIZE + 2, FW_KEY_UNLABELLED);
}

static void
bad_files_are_refused_with_the_cause(FW_UNUSED void **state)
{
	static const struct {
		const char *text;
		enum fw_key_kind wanted;
		const char *cause;
	} cases[] = {
		{"", FW_KEY_VPOD, "too short: 0 hexadecimal digits"},
		{HALF_A_KEY, FW_KEY_VPOD, "too short: 32 hexadecimal digits"},
		{DIGITS "0\n", FW_KEY_VPOD, "too long: 65 hexadecimal digits"},
		{HALF_A_KEY "g" HALF_A_KEY, FW_KEY_VPOD, "after 32 hexadecimal digits"},
		{"\x80\x01", FW_KEY_VPOD, "too short: 2 bytes"},
		{"\x80" DIGITS, FW_KEY_VPOD, "neither text nor a raw key: 65 bytes"},
		{"flitway-switch-key " DIGITS, FW_KEY_VPOD, "holds a switch's key"},
		{"flitway-vpod-key " DIGITS, FW_KEY_SWITCH, "no switch should have"},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		write_file("key", cases[i].text, strlen(cases[i].text));
		assert_file_refused("key", cases[i].wanted, cases[i].cause);
	}
	assert_int_equal(truncate("key", 1 << 30), 0);
	assert_file_refused("key", FW_KEY_VPOD, "too long");
	chmod("key", 0644);
	assert_file_refused("key", FW_KEY_VPOD, "readable by others (mode 0644)");
	chmod("key", 0660);
	assert_file_refused("key", FW_KEY_VPOD, "writable by its group (mode 0660)");
	chmod("key", 0602);
	assert_file_refused("key", FW_KEY_VPOD, "writable by others");
	unlink("key");
	assert_file_refused("key", FW_KEY_VPOD, "No such file");
	assert_int_equal(mkfifo("key", 0600), 0);
	assert_file_refused("key", FW_KEY_VPOD, "not a regular file");
	unlink("key");
}

static void
write_group_readable_key(void)
{
	write_file("key", DIGITS, strlen(DIGITS));
	assert_int_equal(chown("key", -1, getegid()), 0);
	assert_int_equal(chmod("key", 0440), 0);
}

static void
assert_accepted(const char *path)
{
	struct fw_error error;
	struct fw_key key;

	assert_int_equal(fw_key_file_read(&key, path, FW_KEY_VPOD, &error), FW_KEY_UNLABELLED);
	assert_memory_equal(key.bytes, known.bytes, FW_KEY_SIZE);
}

static int
remove_key(FW_UNUSED void **state)
{
	unlink("mounted");
	unlink("..data");
	return unlink("key");
}

static void
the_group_of_the_process_may_read_a_key(FW_UNUSED void **state)
{
	write_group_readable_key();
	assert_accepted("key");
	/* The links by which Kubernetes mounts a secret. */
	assert_int_equal(symlink(".", "..data"), 0);
	assert_int_equal(symlink("..data/key", "mounted"), 0);
	assert_accepted("mounted");
	assert_int_equal(chmod("key", 0444), 0);
	assert_file_refused("mounted", FW_KEY_VPOD, "readable by others (mode 0444)");
}

static void
another_group_may_not_until_the_process_joins_it(FW_UNUSED void **state)
{
	gid_t groups[64];
	const int count = getgroups(FW_COUNT(groups), groups);

	write_group_readable_key();
	if (count < 0 || setgroups(count, groups) < 0 || chown("key", -1, STRANGER) < 0)
		skip();
	assert_file_refused("key", FW_KEY_VPOD, "group 54321, which this process is not in");
	assert_int_equal(setgroups(1, &(gid_t){STRANGER}), 0);
	assert_accepted("key");
	assert_int_equal(setgroups(count, groups), 0);
}

static void
an_acl_does_not_pass_for_the_group(FW_UNUSED void **state)
{
	static const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = {{POSIX_ACL_XATTR_VERSION},
		 {{ACL_USER_OBJ, ACL_READ, 0},
		  {ACL_USER, ACL_READ, STRANGER},
		  {ACL_GROUP_OBJ, 0, 0},
		  {ACL_MASK, ACL_READ, 0},
		  {ACL_OTHER, 0, 0}}};

	write_group_readable_key();
	if (setxattr("key", "system.posix_acl_access", &acl, sizeof(acl), 0) < 0)
		skip();
	assert_file_refused("key", FW_KEY_VPOD, "its ACL may let others read it");
	assert_int_equal(chmod("key", 0600), 0);
	assert_accepted("key");
}

/* gpu0 and gpu1 have the vpod with these files, and gpu2 and gpu3 an open one. */
static int
load(struct fw_node_keys **keys, const char *files, uint32_t node)
{
	struct fw_pod *pod = example_with(
		"workloads=[] vpods=[{'name':'open','members':'gpu[2-3]'},{'name':'red','members':'gpu[0-1]'}]");
	struct fw_error error;
	int result;

	pod->vpods[1].key_file = fw_format("%s", strchr(files, 'k') ? "key" : "missing");
	if (strpbrk(files, "sS") != NULL)
		pod->vpods[1].switch_key_file =
			fw_format("%s", strchr(files, 's') ? "switch" : "missing");
	result = fw_node_keys_load(keys, pod, node, &error);
	if (result < 0)
		assert_contains(error.text, "vpod red: key file missing");
	fw_config_free(pod);
	return result;
}

static void
each_node_holds_only_its_own(FW_UNUSED void **state)
{
	/* k and s: the vpod's and the switch's file are there. K and S: named, but missing. */
	static const struct {
		const char *files;
		uint32_t node;
		int result;
		bool has_keys;
	} cases[] = {
		{"kS", 0, 0, true},	   {"Ks", 0, -1, false},   {"KS", 2, 0, false},
		{"Ks", SWITCH, 0, true},   {"k", SWITCH, 0, true}, {"K", SWITCH, 0, false},
		{"kS", SWITCH, -1, false},
	};
	struct fw_key collective;
	struct fw_error error;

	fw_collective_key(&collective, &known);
	write_file("key", DIGITS, strlen(DIGITS));
	assert_int_equal(fw_key_file_write(&collective, "switch", FW_KEY_SWITCH, &error), 0);
	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct fw_node_keys *keys;

		assert_int_equal(load(&keys, cases[i].files, cases[i].node), cases[i].result);
		assert_int_equal(keys != NULL, cases[i].has_keys);
		assert_null(fw_node_keys_collective(keys, 0));
		assert_null(fw_node_keys_collective(keys, FW_NONE));
		if (keys == NULL)
			continue;
		assert_memory_equal(fw_node_keys_collective(keys, 1), &collective, FW_KEY_SIZE);
		if (cases[i].node == SWITCH) {
			assert_true(is_filled_with(keys->vpod.bytes, FW_KEY_SIZE, 0));
		} else {
			assert_memory_equal(&keys->vpod, &known, FW_KEY_SIZE);
			assert_memory_equal(&keys->collective, &collective, FW_KEY_SIZE);
		}
		fw_node_keys_free(keys);
	}
	unlink("switch");
}

static bool
is_left_out_of_dumps(const void *address)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	bool inside = false, left_out = false;
	char line[512], *end;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps) != NULL) {
		const uintptr_t start = strtoull(line, &end, 16);

		if (*end == '-')
			inside = start <= (uintptr_t)address &&
				 (uintptr_t)address < strtoull(end + 1, NULL, 16);
		else if (inside && strstr(line, "VmFlags:") == line)
			left_out = strstr(line, " dd") != NULL;
	}
	fclose(maps);
	return left_out;
}

static void
secrets_are_wiped_and_never_dumped(FW_UNUSED void **state)
{
	static const size_t sizes[] = {1, 64, 65, 1216, 16384, 16385, 3 << 20};
	struct rlimit limit;

	for (size_t i = 0; i < FW_COUNT(sizes); i++) {
		for (int round = 0; round < 2; round++) {
			uint8_t *secret = fw_secret_alloc(sizes[i]);

			assert_int_equal((uintptr_t)secret % FW_CACHE_LINE, 0);
			assert_true(is_filled_with(secret, sizes[i], 0));
			assert_true(is_left_out_of_dumps(secret));
			memset(secret, 0xaa, sizes[i]);
			fw_secret_free(secret, sizes[i]);
		}
	}
	assert_read(DIGITS, strlen(DIGITS), FW_KEY_UNLABELLED);
	getrlimit(RLIMIT_CORE, &limit);
	assert_true(limit.rlim_cur == 1 || prctl(PR_GET_DUMPABLE) == 0);
}

static int
enter_folder(FW_UNUSED void **state)
{
	from_hex(known.bytes, DIGITS);
	return mkdtemp(folder) == NULL ? -1 : chdir(folder);
}

static int
remove_folder(FW_UNUSED void **state)
{
	unlink("key");
	return rmdir(folder);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_are_read_however_they_were_saved),
		cmocka_unit_test(bad_files_are_refused_with_the_cause),
		cmocka_unit_test_teardown(the_group_of_the_process_may_read_a_key, remove_key),
		cmocka_unit_test_teardown(another_group_may_not_until_the_process_joins_it,
					  remove_key),
		cmocka_unit_test_teardown(an_acl_does_not_pass_for_the_group, remove_key),
		cmocka_unit_test(each_node_holds_only_its_own),
		cmocka_unit_test(secrets_are_wiped_and_never_dumped),
	};

	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
