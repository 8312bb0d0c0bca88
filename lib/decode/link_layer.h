/* SPDX-License-Identifier: Apache-2.0 */
/* The link-layer headers that come before the carrier in a captured packet. For any thread. */
#pragma once

#include "files/packet.h"

/* Where the carrier header starts; NULL if it is of another protocol. */
const uint8_t *fw_packet_carrier(const struct fw_packet *packet);

/* "Ethernet", "Raw IP" and so on. */
const char *fw_link_type_name(uint32_t link_type);
