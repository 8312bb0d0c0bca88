/* SPDX-License-Identifier: Apache-2.0 */
#include "security/secure_run.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/runtime.h"

const uint8_t test_key[32] = {0x80, 1, 2, 3};

static struct {
	struct fw_decoder *decoder;
	void (*send)(struct fw_end *end, struct fw_frame *frame, fw_time departs);
} tap;

const char *
test_key_file(void)
{
	static char path[32];

	if (path[0] == '\0') {
		const int file = memfd_create("key", 0);

		assert_int_equal(fchmod(file, 0600), 0);
		assert_int_equal(write(file, test_key, sizeof(test_key)), sizeof(test_key));
		snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	}
	return path;
}

struct run *
secure_run_start(uint64_t seed, const char *settings)
{
	return run_start(seed, FW_NEVER,
			 "vpods=[{'name':'red','members':'gpu[0-3]','key_file':'%s'}] %s",
			 test_key_file(), settings);
}

static void
send_overheard(struct fw_end *end, struct fw_frame *frame, fw_time departs)
{
	static const struct fw_interface ethernet = {.link_type = FW_LINK_TYPE_ETHERNET};
	const struct fw_packet packet = {
		.interface = &ethernet, .bytes = frame->bytes, .length = frame->length};

	fw_decoder_feed(tap.decoder, &packet);
	tap.send(end, frame, departs);
}

struct fw_decoder *
overhear(struct run *run, uint32_t link, struct fw_decoder_sink *sink)
{
	struct fw_end **ends = run->runtime->ends[link];
	struct fw_error error;

	tap.decoder = fw_decoder_create(sink, &error);
	tap.send = ends[0]->send;
	ends[0]->send = ends[1]->send = send_overheard;
	return tap.decoder;
}

void
secure_run_end(struct run *run)
{
	fw_runtime_stop(run->runtime);
	fw_sim_run(run->sim, NULL);
	run->results = run->runtime->results;
	for (uint32_t index = 0; index < run->pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = run_stats(run, index);

		assert_int_equal(stats->failed, 0);
		assert_int_equal(stats->corrupt, 0);
		assert_int_equal(stats->duplicated + stats->reordered, 0);
		assert_true(stats->verified > 0);
		assert_int_equal(stats->verified, stats->succeeded);
	}
}

struct fw_accelerator *
accelerator_of(const struct run *run, uint32_t node)
{
	return run->runtime->contexts[node]->accelerator;
}
