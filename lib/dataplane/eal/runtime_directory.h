/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Prepares the folder for DPDK's telemetry socket, on the main thread before the run. DPDK refuses
 * to start if it cannot make that socket, and never removes the folder.
 */
#pragma once

/*
 * Makes the folder, to be removed at exit if it is then empty. Returns a descriptor, which keeps
 * other flitways from removing it and is closed once DPDK has started. -1 if no socket of this
 * user's alone can be there.
 */
int fw_runtime_directory_hold(void);
