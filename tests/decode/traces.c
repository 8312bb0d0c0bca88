/* SPDX-License-Identifier: Apache-2.0 */
#include "decode/traces.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"

struct memory_file
memory_file_of(const void *bytes, size_t length)
{
	struct memory_file file = {.descriptor = memfd_create("test", MFD_CLOEXEC)};

	assert_int_equal(write(file.descriptor, bytes, length), length);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.descriptor);
	return file;
}

struct fw_input *
input_from(struct memory_file file)
{
	struct fw_error error;
	struct fw_input *input = fw_input_open(file.path, &error);

	close(file.descriptor);
	if (input != NULL) {
		free(input->name);
		input->name = fw_format("test");
	}
	return input;
}

struct fw_input *
input_of(const void *bytes, size_t length)
{
	return input_from(memory_file_of(bytes, length));
}

uint64_t
hash_of(const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	const uint64_t parts[] = {
		header->address,    header->src,	header->dst,	header->tag,
		header->length,	    header->kind,	header->vc,	header->halves,
		header->command,    header->poisoned,	header->asi,	header->attr,
		header->meta,	    header->status,	header->offset, header->last,
		header->read_beats, header->has_source,
	};
	uint64_t hash = 0;

	for (size_t index = 0; index < FW_COUNT(parts); index++)
		hash = fw_subseed(hash, parts[index]);
	for (unsigned int at = 0; at < header->halves * FW_HALF; at += sizeof(uint64_t))
		hash = fw_subseed(hash, fw_load64(txn->payload + at));
	return hash;
}

static void
note_transaction(struct fw_decoder_sink *sink, const struct fw_origin *origin FW_UNUSED,
		 const struct fw_txn *txn)
{
	struct findings *findings = FW_CONTAINER(sink, struct findings, sink);

	*(uint64_t *)fw_fifo_push(&findings->hashes[txn->header.kind]) = hash_of(txn);
}

static void
note_violation(struct fw_decoder_sink *sink, const struct fw_origin *origin, const char *cause)
{
	struct findings *findings = FW_CONTAINER(sink, struct findings, sink);

	if (findings->first_frame == 0) {
		findings->first_cause = cause;
		findings->first_frame = origin->frame;
	}
}

void
findings_start(struct findings *findings)
{
	struct fw_error error;

	*findings = (struct findings){
		.sink = {.transaction = note_transaction, .violation = note_violation},
		.hashes = {FW_FIFO_OF(uint64_t), FW_FIFO_OF(uint64_t)},
		.first_cause = "",
	};
	findings->decoder = fw_decoder_create(&findings->sink, &error);
	assert_non_null(findings->decoder);
}

void
findings_feed(struct findings *findings, const uint8_t *frame, size_t length)
{
	static const struct fw_interface ethernet = {.link_type = FW_LINK_TYPE_ETHERNET,
						     .resolution = FW_NANOSECONDS};
	const struct fw_packet packet = {frame, length,	  length, 0, ++findings->frames,
					 0,	&ethernet};

	fw_decoder_feed(findings->decoder, &packet);
}

void
findings_free(struct findings *findings)
{
	fw_decoder_destroy(findings->decoder);
	fw_fifo_free(&findings->hashes[FW_REQUEST]);
	fw_fifo_free(&findings->hashes[FW_RESPONSE]);
}

void
list_everything(struct fw_listing *listing, bool json)
{
	static struct fw_record_buffer nowhere;
	struct fw_listing of_flits;

	if (nowhere.descriptor == 0)
		nowhere.descriptor = open("/dev/null", O_WRONLY | O_CLOEXEC);
	fw_listing_init(&of_flits, &nowhere, json, true);
	fw_listing_init(listing, &nowhere, json, false);
	listing->sink.flit = of_flits.sink.flit;
}
