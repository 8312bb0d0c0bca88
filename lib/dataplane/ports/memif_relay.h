/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Stands between a memif server's public socket and its driver, on DPDK's interrupt thread.
 *
 * If a client has died before the driver accepts it, DPDK 22.11 closes the connection but leaves
 * its callback registered, and the interrupt thread then aborts the process. So only this relay
 * ever connects to the driver, and it stays connected until the driver has sent its hello.
 */
#pragma once

struct fw_memif_relay;

/* Takes the place of the driver's socket at `path`. Returns NULL and sets errno if it cannot. */
struct fw_memif_relay *fw_memif_relay_create(const char *path);

/* Passes on what has come from either side, and never waits. NULL is allowed. */
void fw_memif_relay_poll(struct fw_memif_relay *relay);

/* NULL is allowed. */
void fw_memif_relay_destroy(struct fw_memif_relay *relay);
