/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench encrypt`: what one core seals and opens, in runs and singly, beside the bare calls of a
 * cipher library. It runs on the main thread.
 */
#include <intel-ipsec-mb.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "forward.h"
#include "security/stream.h"
#include "ualink/tl/request.h"

#define BATCH 256	    /* between readings of the clock, which are system calls */
#define ADDITIONAL_BYTES 12 /* a request's header, without its beats */
#define RUNS (BATCH / FW_LONGEST_SEALED_RUN)
#define RUN_BYTES ((size_t)FW_LONGEST_SEALED_RUN * FW_BLOCK)

/* The key is no secret. */
struct rig {
	struct fw_stream sender, receiver;
	struct fw_txn plain[BATCH], sealed[BATCH];
	struct fw_txn plain_runs[RUNS], sealed_runs[RUNS]; /* of the same writes */
	struct fw_slab slabs[2][2]; /* plain and sealed; each holds half of a batch */
	IMB_MGR *library;
	struct gcm_key_data expanded FW_ALIGNED;
	uint64_t messages;
	bool failed;
};

typedef void batch_step(struct rig *rig);

struct encrypt_case {
	struct rig *rig;
	bool opens, in_runs;
};

static void
seal_batch(struct rig *rig)
{
	for (unsigned int i = 0; i < BATCH; i++)
		fw_stream_seal(&rig->sender, &rig->sealed[i], &rig->plain[i]);
}

static void
open_batch(struct rig *rig)
{
	for (unsigned int i = 0; i < BATCH; i++)
		rig->failed |= !fw_stream_open(&rig->receiver, &rig->sealed[i]);
}

static uint8_t *
room_for(const struct fw_txn *runs, unsigned int index)
{
	return runs[index].slab->bytes + index % (RUNS / 2) * RUN_BYTES;
}

static void
seal_runs(struct rig *rig)
{
	for (unsigned int i = 0; i < RUNS; i++)
		fw_stream_seal_run(&rig->sender, &rig->sealed_runs[i],
				   room_for(rig->sealed_runs, i), &rig->plain_runs[i]);
}

static void
open_runs(struct rig *rig)
{
	for (unsigned int i = 0; i < RUNS; i++)
		rig->failed |= !fw_stream_open_run(&rig->receiver, &rig->sealed_runs[i]);
}

static void
call_library(struct rig *rig, aes_gcm_enc_dec_t cipher)
{
	struct gcm_context_data context;
	uint8_t iv[FW_AES_BLOCK] = {0};

	for (unsigned int i = 0; i < BATCH; i++) {
		const struct fw_txn *from = &rig->plain[i];
		struct fw_txn *to = &rig->sealed[i];

		fw_store64(iv, rig->messages++);
		cipher(&rig->expanded, &context, to->payload, from->payload, FW_BLOCK, iv,
		       (const uint8_t *)&from->header, ADDITIONAL_BYTES, to->auth_tag,
		       sizeof(to->auth_tag));
	}
}

static fw_time
time_of(batch_step *step, struct rig *rig)
{
	const fw_time start = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID);

	step(rig);
	return fw_kernel_time(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void
encrypt_batch(struct rig *rig)
{
	call_library(rig, rig->library->gcm256_enc);
}

static void
decrypt_batch(struct rig *rig)
{
	call_library(rig, rig->library->gcm256_dec);
}

static double
gbps_of(uint64_t batches, fw_time spent)
{
	return (double)(batches * BATCH * FW_BLOCK * 8) / (double)spent;
}

static int
measure_library(const struct bench *bench, const void *context, double *gbps,
		struct fw_error *error FW_UNUSED)
{
	const struct encrypt_case *item = context;
	uint64_t batches = 0;
	fw_time spent = 0;

	for (; batches == 0 || spent < bench->duration; batches++)
		spent += time_of(item->opens ? decrypt_batch : encrypt_batch, item->rig);
	*gbps = gbps_of(batches, spent);
	return 0;
}

/* Everything is both sealed and opened, and the clock runs for one of the two. */
static int
measure_streams(const struct bench *bench, const void *context, double *gbps,
		struct fw_error *error)
{
	const struct encrypt_case *item = context;
	struct rig *rig = item->rig;
	fw_time sealing = 0, opening = 0;
	uint64_t batches = 0;

	for (; batches == 0 || sealing + opening < bench->duration; batches++) {
		sealing += time_of(item->in_runs ? seal_runs : seal_batch, rig);
		opening += time_of(item->in_runs ? open_runs : open_batch, rig);
	}
	for (unsigned int i = 0; i < BATCH; i++) {
		const uint8_t *opened =
			item->in_runs ? fw_run_data(&rig->sealed_runs[i / FW_LONGEST_SEALED_RUN],
						    i % FW_LONGEST_SEALED_RUN)
				      : rig->sealed[i].payload;

		rig->failed |= memcmp(opened, rig->plain[i].payload, FW_BLOCK) != 0;
	}
	*gbps = gbps_of(batches, item->opens ? opening : sealing);
	return rig->failed ? fw_fail(error, "what was opened is not what was sealed") : 0;
}

static void
fill_run(struct rig *rig, unsigned int index)
{
	const struct fw_txn *writes = &rig->plain[(size_t)index * FW_LONGEST_SEALED_RUN];
	struct fw_txn *run = &rig->plain_runs[index];

	run->header = writes->header;
	run->header.run_length = FW_LONGEST_SEALED_RUN;
	run->slab = &rig->slabs[0][index / (RUNS / 2)];
	rig->sealed_runs[index].slab = &rig->slabs[1][index / (RUNS / 2)];
	for (size_t i = 0; i < FW_LONGEST_SEALED_RUN; i++) {
		uint8_t *data = room_for(rig->plain_runs, index) + i * FW_BLOCK;

		memcpy(data, writes[i].payload, FW_BLOCK);
		run->items[i] = fw_item_of(&writes[i].header) | fw_item_place(run->slab, data);
	}
}

static void
fill_rig(struct rig *rig)
{
	static const struct fw_key key = {{1}};
	struct fw_random random = {1};

	init_mb_mgr_auto(rig->library, NULL);
	IMB_AES256_GCM_PRE(rig->library, key.bytes, &rig->expanded);
	fw_stream_init(&rig->sender, &key, FW_STREAM_REQUESTS, 0);
	fw_stream_init(&rig->receiver, &key, FW_STREAM_REQUESTS, 0);
	for (unsigned int i = 0; i < BATCH; i++) {
		uint8_t *data = fw_request_write(&rig->plain[i], (uint64_t)i * FW_BLOCK, FW_BLOCK);

		rig->plain[i].header.tag = i;
		for (size_t at = 0; at < FW_BLOCK; at += sizeof(uint64_t))
			fw_store64(data + at, fw_random_next(&random));
	}
	for (unsigned int i = 0; i < RUNS; i++)
		fill_run(rig, i);
}

int
bench_encrypt(struct bench *bench, struct fw_error *error)
{
	static const char *const names[] = {"encrypt", "encrypt/open", "encrypt/single",
					    "encrypt/open-single"};
	struct rig *rig;
	int status = 0;

	if (fw_gcm_check(error) < 0 || fw_kmac_check(error) < 0)
		return bench_is_named(bench) ? -1 : 0;
	rig = fw_calloc(1, sizeof(*rig));
	rig->library = alloc_mb_mgr(0);
	if (rig->library == NULL) {
		free(rig);
		return fw_fail(error, "there was no memory to set up intel-ipsec-mb");
	}
	fill_rig(rig);
	for (size_t i = 0; i < FW_COUNT(names) && status == 0; i++) {
		const bool opens = i % 2 == 1, in_runs = i < 2;
		const struct bench_case item = {
			.name = names[i],
			.unit = "Gb/s",
			.baseline = opens ? "intel-ipsec-mb decrypts 256 bytes"
					  : "intel-ipsec-mb encrypts 256 bytes",
			.measure = measure_streams,
			.measure_baseline = measure_library,
			.context = &(struct encrypt_case){rig, opens, in_runs},
		};

		status = bench_compare(bench, &item, error);
	}
	free_mb_mgr(rig->library);
	free(rig);
	if (status == 0 && bench_is_named(bench))
		status = bench_forward_encrypted(bench, "encrypt/forward", error);
	return status;
}
