/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Reads a descriptor through libarchive, which recognises and undoes gzip, zstd, lz4, xz and bzip2,
 * and passes anything else on as it is. It runs on the caller's thread, or on a reader thread.
 */
#pragma once

#include "files/output_file.h"

struct fw_raw_input {
	int descriptor;
	bool is_stored; /* it is read from its start, whoever else reads it, and can be read again
			 */
	int copy;	/* a descriptor that gets all that is read, or -1 */
	bool copy_has_failed;
	struct fw_output *flush; /* optional: flushed before each wait for more input */
};

struct fw_decompressor;

/* `raw` must outlive it. */
struct fw_decompressor *fw_decompressor_create(struct fw_raw_input *raw);
void fw_decompressor_destroy(struct fw_decompressor *self);

/*
 * Returns some bytes, or 0 at the end. Then `failure` says why that came early, or is empty, and
 * the next call starts a stored file again.
 */
size_t fw_decompressor_read(struct fw_decompressor *self, uint8_t *to, size_t room,
			    struct fw_error *failure);
