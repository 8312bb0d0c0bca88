/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Computes routes that cannot form a credit cycle, on the thread that reads the pod file. Switches
 * are put in one order, and every route first climbs in it and then descends.
 */
#pragma once

#include "pod/pod.h"

/*
 * Fills `routes`, `plane`, `secure`, `most_hops` and `longest_delay` from the nodes, links and
 * vpods; call it once. Fails, naming them, if a node has no link or two accelerators have no path.
 */
int fw_pod_route(struct fw_pod *pod, struct fw_error *error);
