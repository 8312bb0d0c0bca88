/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"

/* Fails unless the pod's export is a pod file that gives the same export. */
int round_trip(const struct fw_pod *pod, struct fw_error *error);
