/* SPDX-License-Identifier: Apache-2.0 */
/* Writes captures. One thread at a time. Files are made as fw_output_open() makes them. */
#pragma once

#include "base/error.h"
#include "files/packet.h"

struct fw_capture_writer;

/* What a file must be to hold some packets unchanged. Zero it, and show it each of them. */
struct fw_capture_needs {
	bool pcapng;
	bool has_packets;
	struct fw_interface classic; /* what a pcap header would say */
};

void fw_capture_needs_add(struct fw_capture_needs *needs, const struct fw_packet *packet);

/* Classic pcap, in nanoseconds, of Ethernet frames. */
struct fw_capture_writer *fw_capture_writer_open_ethernet(const char *path, struct fw_error *error);

/* For packets of these interfaces. It is pcapng if they need that, or if the path ends so. */
struct fw_capture_writer *fw_capture_writer_open(const char *path,
						 const struct fw_capture_needs *needs,
						 const struct fw_interface *interfaces,
						 uint32_t interface_count, struct fw_error *error);

/* A write error is remembered until the writer is closed. */
void fw_capture_writer_add(struct fw_capture_writer *writer, fw_time since_1970,
			   const uint8_t *bytes, size_t length);
void fw_capture_writer_add_packet(struct fw_capture_writer *writer, const struct fw_packet *packet);

/* Reports the first write that has failed so far. */
int fw_capture_writer_check(const struct fw_capture_writer *writer, struct fw_error *error);

/* Frees the writer, and reports the first write error. */
int fw_capture_writer_close(struct fw_capture_writer *writer, struct fw_error *error);
