/* SPDX-License-Identifier: Apache-2.0 */
/* The asynchronous writer, and the locks that keep a second writer from an output. */
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "decode/traces.h"
#include "files/output_file.h"
#include "files/writer.h"

#define PRODUCERS 4
#define RECORDS 20000
#define FILES 300

struct record {
	uint32_t producer, number;
	uint8_t padding[92];
};

static struct fw_error error;
static struct fw_writer *common;
static char folder[] = "/tmp/flitway-writer-XXXXXX";

static off_t
size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) < 0 ? -1 : status.st_size;
}

static unsigned int
entries_of(const char *path)
{
	DIR *listing = opendir(path);
	unsigned int count = 0;

	assert_non_null(listing);
	while (readdir(listing) != NULL)
		count++;
	closedir(listing);
	return count;
}

static void
await_end(const struct fw_writer *writer)
{
	while (!fw_writer_has_ended(writer))
		usleep(1000);
}

static struct fw_writer *
writer_to_pipe(unsigned int flags, int *reading_end)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	*reading_end = ends[0];
	return fw_writer_start(ends[1], "pipe", flags, &error);
}

static void *
produce(void *producer)
{
	for (uint32_t number = 0; number < RECORDS; number++)
		fw_writer_add(common, &(struct record){*(uint32_t *)producer, number, {0}},
			      sizeof(struct record));
	return NULL;
}

static void *
produce_on_many_threads(void *argument FW_UNUSED)
{
	pthread_t threads[PRODUCERS];
	uint32_t numbers[PRODUCERS];

	for (unsigned int index = 0; index < PRODUCERS; index++) {
		numbers[index] = index;
		pthread_create(&threads[index], NULL, produce, &numbers[index]);
	}
	for (unsigned int index = 0; index < PRODUCERS; index++)
		pthread_join(threads[index], NULL);
	return fw_writer_close(common, &error) == 0 ? NULL : &error;
}

static void
assert_all_records_in_order(FILE *stream)
{
	uint32_t next[PRODUCERS] = {0};
	struct record record;

	while (fread(&record, sizeof(record), 1, stream) == 1) {
		assert_in_range(record.producer, 0, PRODUCERS - 1);
		assert_int_equal(record.number, next[record.producer]++);
	}
	for (unsigned int index = 0; index < PRODUCERS; index++)
		assert_int_equal(next[index], RECORDS);
	fclose(stream);
}

static void
nothing_is_lost_in_a_file_or_a_slow_pipe(void **state FW_UNUSED)
{
	pthread_t producers;
	void *failure;
	int reader;

	common = fw_writer_open("file", 0, &error);
	assert_null(produce_on_many_threads(NULL));
	assert_all_records_in_order(fopen("file", "r"));

	common = writer_to_pipe(0, &reader);
	pthread_create(&producers, NULL, produce_on_many_threads, NULL);
	usleep(200000);
	assert_all_records_in_order(fdopen(reader, "r"));
	pthread_join(producers, &failure);
	assert_null(failure);
}

static void
many_files_share_one_thread_and_take_records_of_any_size(void **state FW_UNUSED)
{
	static const uint8_t large[3 << 20];
	const unsigned int threads = entries_of("/proc/self/task");
	struct fw_writer *writers[FILES];
	char path[32];

	for (unsigned int index = 0; index < FILES; index++) {
		snprintf(path, sizeof(path), "many/%u", index);
		writers[index] = fw_writer_open(path, 0, &error);
		assert_true(fw_writer_add(writers[index], large, index));
	}
	assert_in_range(entries_of("/proc/self/task"), 0, threads + 1);
	assert_true(fw_writer_add(writers[FILES - 1], large, sizeof(large)));
	for (unsigned int index = 0; index < FILES; index++) {
		snprintf(path, sizeof(path), "many/%u", index);
		assert_int_equal(fw_writer_close(writers[index], &error), 0);
		assert_int_equal(size_of(path), index + (index == FILES - 1 ? sizeof(large) : 0));
	}
}

static void
a_prompt_writer_needs_no_close(void **state FW_UNUSED)
{
	struct fw_writer *writer = fw_writer_open("prompt", FW_WRITER_PROMPT, &error);

	fw_writer_add(writer, "row\n", 4);
	while (fw_writer_totals(writer).records == 0)
		usleep(1000);
	assert_int_equal(size_of("prompt"), 4);
	assert_int_equal(fw_writer_close(writer, &error), 0);
}

static void
each_limit_ends_the_file(void **state FW_UNUSED)
{
	static const struct {
		struct fw_writer_limits limits;
		uint64_t records;
	} cases[] = {
		{{3, UINT64_MAX, FW_NEVER}, 3},
		{{UINT64_MAX, 6 + 2 * 4, FW_NEVER}, 2},
		{{UINT64_MAX, 6 + 2 * 4 - 1, FW_NEVER}, 1},
		{{UINT64_MAX, UINT64_MAX, 500 * FW_MS}, 5},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct fw_writer *writer = fw_writer_open("limited", FW_WRITER_LOSSY, &error);

		fw_writer_add(writer, "header", 6);
		fw_writer_limit(writer, &cases[index].limits);
		for (uint64_t record = 0; record < 5; record++)
			assert_int_equal(fw_writer_add(writer, "row\n", 4),
					 record < cases[index].records);
		await_end(writer);
		assert_int_equal(fw_writer_totals(writer).records, cases[index].records);
		assert_int_equal(fw_writer_totals(writer).left_out, 0);
		assert_int_equal(fw_writer_totals(writer).bytes, 6 + 4 * cases[index].records);
		assert_int_equal(size_of("limited"), 6 + 4 * cases[index].records);
		assert_int_equal(fw_writer_close(writer, &error), 0);
	}
}

static void
a_failure_leaves_whole_records_and_is_reported_once(void **state FW_UNUSED)
{
	struct rlimit before;

	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){1050, before.rlim_max});
	common = fw_writer_open("full", 0, &error);
	produce(&(uint32_t){0});
	await_end(common);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(size_of("full"), 10 * sizeof(struct record));
	assert_int_equal(fw_writer_totals(common).records, 10);
	assert_int_equal(fw_writer_watch(common, &error), -1);
	assert_int_equal(fw_writer_watch(common, &error), 0);
	assert_int_equal(fw_writer_close(common, &error), -1);
	assert_string_equal(error.text, "full: cannot be written: File too large");
}

static void
a_lossy_writer_counts_what_an_unread_pipe_costs(void **state FW_UNUSED)
{
	static const uint8_t frame[8192];
	uint64_t refused = 0;
	int reader;
	struct fw_writer *writer = writer_to_pipe(FW_WRITER_LOSSY, &reader);

	for (unsigned int count = 0; count < 5000; count++)
		refused += !fw_writer_add(writer, frame, sizeof(frame));
	assert_true(refused > 0);
	assert_int_equal(fw_writer_totals(writer).left_out, refused);
	assert_false(fw_writer_has_ended(writer));
	assert_int_equal(fw_writer_close(writer, &error), -1);
	assert_string_equal(error.text, "pipe: cannot be written: its reader takes nothing");
	close(reader);
}

static void
a_stuck_pipe_holds_up_no_file_and_releases_its_producer(void **state FW_UNUSED)
{
	const fw_time began = fw_kernel_time(CLOCK_MONOTONIC);
	pthread_t producer;
	struct fw_writer *file;
	int reader;

	common = writer_to_pipe(0, &reader);
	pthread_create(&producer, NULL, produce_on_many_threads, NULL);
	usleep(100000);
	file = fw_writer_open("beside", 0, &(struct fw_error){0});
	fw_writer_add(file, "row\n", 4);
	assert_int_equal(fw_writer_close(file, &(struct fw_error){0}), 0);
	assert_true(fw_kernel_time(CLOCK_MONOTONIC) - began < 9 * FW_SECOND);
	pthread_join(producer, NULL);
	assert_true(fw_kernel_time(CLOCK_MONOTONIC) - began >= 10 * FW_SECOND);
	assert_string_equal(error.text, "pipe: cannot be written: its reader takes nothing");
	close(reader);
}

static void
assert_refused(int result, const char *path)
{
	char *wanted = fw_format("%s: another process is writing it", path);

	assert_int_equal(result, -1);
	assert_non_null(strstr(error.text, wanted));
	free(wanted);
}

/* The locks belong to open files, so a second opening here is as another process would be. */
static void
an_open_output_is_refused_by_any_name_and_left_whole(void **state FW_UNUSED)
{
	const int first = fw_open_output("taken", &error),
		  null = fw_open_output("/dev/null", &error);
	struct fw_draft draft;

	assert_int_equal(fw_write_all(first, "row\n", 4), 4);
	assert_int_equal(symlink("taken", "soft") | link("taken", "hard"), 0);
	assert_refused(fw_open_output("taken", &error), "taken");
	assert_refused(fw_open_output("soft", &error), "soft");
	assert_refused(fw_open_shared_output("hard", 0, &error), "hard");
	assert_refused(fw_draft_open(&draft, "taken", &error), "taken");
	assert_int_equal(size_of("taken"), 4);
	assert_int_equal(close(first) | close(fw_open_output("taken", &error)), 0);
	assert_int_equal(size_of("taken"), 0);
	assert_int_equal(close(fw_open_output("/dev/null", &error)) | close(null), 0);
}

static void
only_the_peer_may_leave_a_file_to_its_writer(void **state FW_UNUSED)
{
	for (unsigned int side = 0; side < 2; side++) {
		const int first = fw_open_shared_output("link", side, &error);

		assert_int_equal(fw_write_all(first, "row\n", 4), 4);
		assert_int_equal(fw_open_shared_output("link", !side, &error), FW_WRITTEN_BY_PEER);
		assert_refused(fw_open_shared_output("link", side, &error), "link");
		assert_refused(fw_open_output("link", &error), "link");
		assert_int_equal(size_of("link"), 4);
		close(first);
	}
}

static void
a_reservation_makes_no_file_and_outlasts_a_draft(void **state FW_UNUSED)
{
	const int first = fw_reserve_output("late/dump", &error);
	struct fw_draft draft;

	assert_int_equal(size_of("late/dump"), -1);
	assert_refused(fw_reserve_output("./late/dump", &error), "./late/dump");
	assert_int_equal(close(fw_reserve_output("late/other", &error)), 0);
	assert_int_equal(fw_draft_open(&draft, "late/dump", &error), 0);
	assert_int_equal(fw_draft_close(&draft, 0, &error), 0);
	assert_refused(fw_reserve_output("late/dump", &error), "late/dump");
	assert_int_equal(close(first) | close(fw_reserve_output("late/dump", &error)), 0);
}

static int
remove_entry(const char *path, const struct stat *status FW_UNUSED, int kind FW_UNUSED,
	     struct FTW *place FW_UNUSED)
{
	return remove(path);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_lost_in_a_file_or_a_slow_pipe),
		cmocka_unit_test(many_files_share_one_thread_and_take_records_of_any_size),
		cmocka_unit_test(a_prompt_writer_needs_no_close),
		cmocka_unit_test(each_limit_ends_the_file),
		cmocka_unit_test(a_failure_leaves_whole_records_and_is_reported_once),
		cmocka_unit_test(a_lossy_writer_counts_what_an_unread_pipe_costs),
		cmocka_unit_test(a_stuck_pipe_holds_up_no_file_and_releases_its_producer),
		cmocka_unit_test(an_open_output_is_refused_by_any_name_and_left_whole),
		cmocka_unit_test(only_the_peer_may_leave_a_file_to_its_writer),
		cmocka_unit_test(a_reservation_makes_no_file_and_outlasts_a_draft),
	};
	int failures;

	if (mkdtemp(folder) == NULL || chdir(folder) < 0)
		return 1;
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return failures;
}
