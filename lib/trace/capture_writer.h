/* SPDX-License-Identifier: Apache-2.0 */
/* Writes captures. One thread at a time. Files are made as fw_output_open() makes them. */
#pragma once

#include "base/error.h"

struct fw_capture_writer;

/* Classic pcap, in nanoseconds, of Ethernet frames. */
struct fw_capture_writer *fw_capture_writer_open_ethernet(const char *path, struct fw_error *error);

/* A write error is remembered until the writer is closed. */
void fw_capture_writer_add(struct fw_capture_writer *writer, fw_time since_1970,
			   const uint8_t *bytes, size_t length);

/* Frees the writer, and reports the first write error. */
int fw_capture_writer_close(struct fw_capture_writer *writer, struct fw_error *error);
