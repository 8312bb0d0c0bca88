/* SPDX-License-Identifier: Apache-2.0 */
/* Simulates a small pod to make the capture that benchmarks read. It runs on the main thread. */
#include "capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"
#include "decode/encoder.h"
#include "files/paths.h"
#include "pod/pod.h"
#include "ualink/tl/request.h"

#define ROUND_REQUESTS 56

/* Requests as a `write` and a `read` workload make them, and then their responses. */
static void
add_round(struct fw_encoder *encoder, struct fw_random *random, fw_time time)
{
	static struct fw_txn round[ROUND_REQUESTS];

	for (struct fw_txn *txn = round; txn < round + ROUND_REQUESTS; txn++) {
		const uint64_t address = fw_random_below(random, 1 << 14) * FW_BLOCK;

		txn->header =
			(struct fw_txn_header){.dst = 1 + (txn - round) % 3, .tag = txn - round};
		if (fw_random_chance(random, 0.5))
			fw_request_read(txn, address, FW_BLOCK);
		else
			fw_request_write(txn, address, FW_BLOCK);
		for (unsigned int at = 0; at < FW_BLOCK; at += sizeof(uint64_t))
			fw_store64(txn->payload + at, fw_random_next(random));
		fw_encoder_add(encoder, txn, time);
	}
	for (struct fw_txn *txn = round; txn < round + ROUND_REQUESTS; txn++) {
		fw_txn_answer(txn, FW_STATUS_OK);
		fw_encoder_add(encoder, txn, time);
	}
}

int
bench_capture_make(struct bench_capture *capture, uint64_t rounds, struct fw_error *error)
{
	struct fw_capture_writer *writer;
	struct fw_random random = {1};
	struct fw_encoder *encoder;
	struct stat status;

	capture->descriptor = fw_temporary_file(error);
	if (capture->descriptor < 0)
		return -1;
	capture->path = fw_format("/proc/%d/fd/%d", getpid(), capture->descriptor);
	writer = fw_capture_writer_open_ethernet(capture->path, error);
	if (writer == NULL)
		return -1;
	encoder = fw_encoder_create(writer, FW_DEFAULT_MTU);
	for (uint64_t round = 0; round < rounds; round++)
		add_round(encoder, &random, round * FW_US);
	fw_encoder_finish(encoder);
	if (fw_capture_writer_close(writer, error) < 0)
		return -1;
	if (stat(capture->path, &status) < 0)
		return fw_fail(error, "%s: %s", capture->path, strerror(errno));
	capture->megabytes = (double)status.st_size / 1e6;
	return 0;
}

void
bench_capture_free(struct bench_capture *capture)
{
	if (capture->path != NULL)
		close(capture->descriptor);
	free(capture->path);
}
