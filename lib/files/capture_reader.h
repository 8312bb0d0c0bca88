/* SPDX-License-Identifier: Apache-2.0 */
/* Reads pcap and pcapng as a stream, on the caller's thread. Any bytes are safe. */
#pragma once

#include "files/input_file.h"
#include "files/packet.h"

struct fw_capture_reader {
	struct fw_input *input;
	uint64_t packets;
	/* Of all sections so far. The array moves as it grows. */
	struct fw_interface *interfaces;
	uint32_t interface_count;

	uint64_t record_at; /* the offset of the record that is being read */
	bool swapped;
	uint32_t interface_bytes; /* pcapng: of all interface blocks so far */
	uint32_t section_start;	  /* pcapng: the section's first interface */
	struct pcap *classic;	  /* NULL for pcapng */
	uint32_t record_header;
};

/* Whether the input starts as a capture does. */
bool fw_is_capture(struct fw_input *input);

/* `input` must outlive the reader. */
struct fw_capture_reader *fw_capture_reader_open(struct fw_input *input, struct fw_error *error);

/* NULL is allowed. */
void fw_capture_reader_close(struct fw_capture_reader *reader);

/*
 * Returns 1 and a packet that is valid until the next call, or 0 at the end, or -1 where the file
 * is cut off or damaged.
 */
int fw_capture_read(struct fw_capture_reader *reader, struct fw_packet *packet,
		    struct fw_error *error);
