/* SPDX-License-Identifier: Apache-2.0 */
/* Writes pcap and pcapng through the asynchronous writer. Any thread may add packets. */
#pragma once

#include "files/packet.h"
#include "files/writer.h"

struct fw_capture_writer {
	struct fw_writer *file; /* for its limits, totals and failures. A packet is one record */
	bool pcapng;
	fw_time tick;	/* of pcap */
	fw_time latest; /* under the file's lock */
};

/* What a file must be to hold some packets unchanged. Zero it, and show it each of them. */
struct fw_capture_needs {
	bool pcapng;
	bool has_packets;
	struct fw_interface classic; /* what a pcap header would say */
};

void fw_capture_needs_add(struct fw_capture_needs *needs, const struct fw_packet *packet);

/* Classic pcap, in nanoseconds, of Ethernet frames. It takes `file` over. NULL gives NULL. */
struct fw_capture_writer *fw_capture_writer_create(struct fw_writer *file);
struct fw_capture_writer *fw_capture_writer_open_ethernet(const char *path, struct fw_error *error);

/* For packets of these interfaces. It is pcapng if they need that, or if the path ends so. */
struct fw_capture_writer *fw_capture_writer_open(const char *path,
						 const struct fw_capture_needs *needs,
						 const struct fw_interface *interfaces,
						 uint32_t interface_count, struct fw_error *error);

/* A write error is remembered until the writer is closed. */
void fw_capture_writer_add_packet(struct fw_capture_writer *writer, const struct fw_packet *packet);
void fw_capture_writer_add(struct fw_capture_writer *writer, fw_time since_1970,
			   const uint8_t *bytes, size_t length);

/*
 * For frames from several workers. Each reads its clock once in a poll, so one may be a little
 * behind another. This never lets the file's times go back.
 */
void fw_capture_writer_add_in_order(struct fw_capture_writer *writer, fw_time since_1970,
				    const uint8_t *bytes, size_t length);

/* Frees the writer, and reports the first write error. NULL is allowed. */
int fw_capture_writer_close(struct fw_capture_writer *writer, struct fw_error *error);
