/* SPDX-License-Identifier: Apache-2.0 */
/* Converts a packet's time and frees interfaces, on any thread. */
#include "files/packet.h"

#include <stdlib.h>

#define BINARY_RESOLUTION 0x80

fw_time
fw_packet_time(const struct fw_packet *packet)
{
	unsigned int resolution = packet->interface->resolution;
	__int128 time = packet->ticks;

	if (resolution & BINARY_RESOLUTION) {
		time = time * FW_SECOND >> (resolution - BINARY_RESOLUTION);
	} else {
		for (; resolution < FW_NANOSECONDS; resolution++)
			time *= 10;
		for (; resolution > FW_NANOSECONDS; resolution--)
			time /= 10;
	}
	time += (__int128)packet->interface->offset_seconds * FW_SECOND;
	return time < 0 || time > FW_NEVER ? FW_NEVER : (fw_time)time;
}

void
fw_interfaces_free(struct fw_interface *interfaces, uint32_t count)
{
	for (uint32_t index = 0; index < count; index++)
		free(interfaces[index].options);
	free(interfaces);
}
