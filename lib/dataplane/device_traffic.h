/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Moves frames between an open device and the ends that use it. The core of the first end works the
 * device; ends on other cores reach it through pipes.
 */
#pragma once

#include "dataplane/device.h"
#include "fabric/fabric.h"

/* Sets the hooks of the device's ends, whose stations have cores and whose ports have pools. */
int fw_device_traffic_start(struct fw_device *device, struct fw_fabric *fabric,
			    struct fw_error *error);

/* When the cores have stopped: adds what the device dropped to the ends' `nic_drops`. */
void fw_device_traffic_settle(struct fw_device *device);

/* Releases the frames that are under way. It does not touch the ends. */
void fw_device_traffic_free(struct fw_device *device);
