/* SPDX-License-Identifier: Apache-2.0 */
#include <ftw.h>
#include <glob.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "files/array_file.h"

#include <cmocka.h>

#define HEADER(descr, order, shape) \
	"{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static char folder[] = "/tmp/flitway-arrays-XXXXXX";
static struct fw_array_info info;
static struct fw_error error;
static uint8_t counting[256]; /* 0, 1, 2... */

/* Returns the size of the file. */
static size_t
write_npy(const char *path, int version, const char *header, size_t data_length)
{
	FILE *file = fopen(path, "w");
	uint32_t length = strlen(header);

	assert_non_null(file);
	fprintf(file, "\x93NUMPY%c%c", version, 0);
	fwrite(&length, version == 1 ? 2 : 4, 1, file);
	fputs(header, file);
	fwrite(counting, 1, data_length, file);
	length = ftell(file);
	assert_int_equal(fclose(file), 0);
	return length;
}

static void
assert_refused(int status, const char *path, const char *reason)
{
	assert_int_equal(status, -1);
	if (strstr(error.text, path) != error.text || strstr(error.text, reason) == NULL)
		fail_msg("\"%s\" lacks %s or \"%s\"", error.text, path, reason);
}

static void
assert_unreadable(const char *path, enum fw_dtype dtype, const char *reason)
{
	assert_refused(fw_array_probe(path, dtype, &info, &error), path, reason);
}

static void
every_type_round_trips(void **state FW_UNUSED)
{
	static const char *const paths[] = {"new/folders/a.bin", "new/folders/a.npy"};
	const struct fw_shape shape = {3, {2, 1, 3}}, flat = {1, {6}};

	for (int i = 0; i < 2 * FW_DTYPES; i++) {
		enum fw_dtype dtype = i / 2;
		const char *path = paths[i % 2];
		uint8_t back[48];

		assert_int_equal(fw_array_write(path, dtype, counting, 6, &shape, &error), 0);
		assert_int_equal(fw_array_probe(path, dtype, &info, &error), 0);
		assert_int_equal(info.is_npy, i % 2);
		assert_int_equal(info.names_dtype,
				 i % 2 && (dtype < FW_FP8E4M3 || dtype > FW_BF16));
		assert_true(fw_shape_equal(&info.shape, info.is_npy ? &shape : &flat));
		assert_int_equal(fw_array_read(path, dtype, back, 6, &error), 0);
		assert_memory_equal(back, counting, 6 * fw_dtype_size(dtype));
		assert_refused(fw_array_read(path, dtype, back, 5, &error), path,
			       "6 elements, not 5");
		assert_int_equal(fw_array_write(path, dtype, NULL, 0, &shape, &error), 0);
		assert_int_equal(fw_array_read(path, dtype, NULL, 0, &error), 0);
	}
}

static void
headers_as_writers_vary_them(void **state FW_UNUSED)
{
	static const struct {
		const char *header;
		enum fw_dtype stated, dtype;
		uint64_t count;
		uint8_t bytes[12];
	} cases[] = {
		{HEADER("'>i4'", "False", "(2,)"),
		 FW_DTYPES,
		 FW_INT32,
		 2,
		 {3, 2, 1, 0, 7, 6, 5, 4}},
		{HEADER("'<f2'", "True", "()"), FW_FP16, FW_FP16, 1, {0, 1}},
		{HEADER("'<f8'", "True", "(0,)"), FW_DTYPES, FW_FP64, 0, {0}},
		{HEADER("'|V2'", "False", "(1,)"), FW_BF16, FW_BF16, 1, {0, 1}},
		{HEADER("'<V2'", "False", "(1L, 1L)"), FW_BF16, FW_BF16, 1, {0, 1}},
		{HEADER("'<u2'", "False", "(1,)"), FW_BF16, FW_BF16, 1, {0, 1}},
		{HEADER("'>i2'", "False", "(1,)"), FW_BF16, FW_BF16, 1, {1, 0}},
		{HEADER("'bfloat16'", "False", "(1,)"), FW_DTYPES, FW_BF16, 1, {0, 1}},
		{HEADER("'<V1'", "False", "(2,)"), FW_FP8E4M3, FW_FP8E4M3, 2, {0, 1}},
		{HEADER("'<f1'", "False", "(2,)"), FW_DTYPES, FW_FP8E5M2, 2, {0, 1}},
		{HEADER("'|u1'", "True", "(2, 3, 2)"),
		 FW_DTYPES,
		 FW_UINT8,
		 12,
		 {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}},
		{"{\"shape\":(2,2),u'fortran_order':True,\"descr\":\">u2\"} \r\n",
		 FW_DTYPES,
		 FW_UINT16,
		 4,
		 {1, 0, 5, 4, 3, 2, 7, 6}},
	};

	for (size_t i = 0; i < 3 * FW_COUNT(cases); i++) {
		size_t n = i / 3;
		uint8_t back[12] = {0};

		write_npy("unnamed", 1 + i % 3, cases[n].header,
			  cases[n].count * fw_dtype_size(cases[n].dtype));
		assert_int_equal(fw_array_probe("unnamed", cases[n].stated, &info, &error), 0);
		assert_int_equal(info.dtype, cases[n].dtype);
		assert_int_equal(fw_array_read("unnamed", info.dtype, back, cases[n].count, &error),
				 0);
		assert_memory_equal(back, cases[n].bytes, sizeof(back));
	}
}

static void
bad_headers_are_explained(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{HEADER("[('x', '<f4')]", "False", "(1,)"), "structured"},
		{HEADER("'|O'", "False", "(1,)"), "objects"},
		{HEADER("'<c8'", "False", "(1,)"), "complex"},
		{HEADER("'|b1'", "False", "(1,)"), "bool"},
		{HEADER("'bfloat32'", "False", "(1,)"), "unsupported type ('bfloat32')"},
		{HEADER("'<f16'", "False", "(1,)"), "'<f16'"},
		{HEADER("'|V2'", "False", "(1,)"), "must be bf16"},
		{HEADER("'<f4'", "0", "(1,)"), "True or False"},
		{HEADER("'<f4'", "False", "(-1,)"), "size of a dimension"},
		{HEADER("'<f4'", "False", "(4294967296, 4294967296)"), "too large"},
		{HEADER("'<f4'", "False", "(99999999999999999999,)"), "too large"},
		{"{'descr': '<f4', 'shape': ()}", "lacks 'fortran_order'"},
		{"{'colour': 1}", "unknown key 'colour'"},
		{"{'descr", "end of the string"},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		write_npy("bad.npy", 1, cases[i][0], 16);
		assert_unreadable("bad.npy", FW_DTYPES, cases[i][1]);
	}
}

static void
bad_files_are_explained(void **state FW_UNUSED)
{
	static const char zip[] = "PK\3\4......................\5\0\0\0a.npy";
	const char *header = HEADER("'<f4'", "False", "(3,)");
	size_t size = write_npy("cut.npy", 2, header, 12);

	assert_unreadable("cut.npy", FW_INT32, "holds fp32, but dtype is int32");
	while (size-- > 0) {
		assert_int_equal(truncate("cut.npy", size), 0);
		assert_unreadable("cut.npy", FW_FP32, "cut off");
	}
	write_npy("half.npy", 1, HEADER("'<f2'", "False", "(1,)"), 2);
	assert_unreadable("half.npy", FW_BF16, "holds fp16, but dtype is bf16");
	write_npy("packed.npy.gz", 1, header, 12);
	assert_unreadable("packed.npy.gz", FW_FP32, "is compressed");
	write_npy("future.npy", 4, header, 12);
	assert_unreadable("future.npy", FW_FP32, "version 4.0");
	assert_int_equal(fw_array_write("zip", FW_UINT8, zip, sizeof(zip), NULL, &error), 0);
	assert_unreadable("zip", FW_FP32, ".npz");
	assert_int_equal(fw_array_write("odd", FW_UINT8, counting, 7, NULL, &error), 0);
	assert_unreadable("odd", FW_DTYPES, "7 bytes are no multiple of 4");
	assert_int_equal(mkfifo("pipe", 0600), 0);
	assert_unreadable("pipe", FW_FP32, "not a regular file");
	assert_unreadable("absent", FW_FP32, "No such file");
}

static void
failed_write_keeps_the_old_file(void **state FW_UNUSED)
{
	struct rlimit usual;
	glob_t left;

	assert_int_equal(fw_array_write("kept", FW_UINT8, counting, 3, NULL, &error), 0);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});

	int status = fw_array_write("kept", FW_UINT8, counting, 256, NULL, &error);

	setrlimit(RLIMIT_FSIZE, &usual);
	assert_refused(status, "kept", "too large");
	assert_int_equal(fw_array_probe("kept", FW_UINT8, &info, &error), 0);
	assert_int_equal(info.count, 3);
	assert_int_equal(glob(".*.tmp", 0, NULL, &left), GLOB_NOMATCH);
	assert_refused(fw_array_write("kept/a", FW_UINT8, counting, 1, NULL, &error), "kept/a",
		       "Not a directory");
}

static void
read_sample(const char *name, enum fw_dtype dtype, void *elements, uint64_t count)
{
	const char *shared = getenv("FLITWAY_SHARED");

	if (shared == NULL || access(shared, R_OK) < 0)
		skip();

	char *path = fw_format("%s/samples/%s", shared, name);

	assert_int_equal(fw_array_read(path, dtype, elements, count, &error), 0);
	free(path);
}

static void
files_from_numpy(void **state FW_UNUSED)
{
	static const float c_order[] = {0, 1, 2, 3, 4, 5}, fortran_order[] = {0, 2, 4, 1, 3, 5};
	float floats[6];
	double doubles[4];

	read_sample("data_float32_2x3_corder.npy", FW_FP32, floats, 6);
	assert_memory_equal(floats, c_order, sizeof(floats));
	read_sample("data_float32_2x3_forder.npy", FW_FP32, floats, 6);
	assert_memory_equal(floats, fortran_order, sizeof(floats));
	read_sample("nans_inf.npy", FW_FP64, doubles, 4);
	assert_true(isnan(doubles[0]) && doubles[1] == -INFINITY && doubles[3] == INFINITY);
}

static int
enter_folder(void **state FW_UNUSED)
{
	for (size_t i = 0; i < sizeof(counting); i++)
		counting[i] = i;
	return mkdtemp(folder) != NULL ? chdir(folder) : -1;
}

static int
remove_entry(const char *path, const struct stat *status FW_UNUSED, int kind FW_UNUSED,
	     struct FTW *walk FW_UNUSED)
{
	return remove(path);
}

static int
remove_folder(void **state FW_UNUSED)
{
	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_type_round_trips),
		cmocka_unit_test(headers_as_writers_vary_them),
		cmocka_unit_test(bad_headers_are_explained),
		cmocka_unit_test(bad_files_are_explained),
		cmocka_unit_test(failed_write_keeps_the_old_file),
		cmocka_unit_test(files_from_numpy),
	};

	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
