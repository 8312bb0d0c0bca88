/* SPDX-License-Identifier: Apache-2.0 */
/* Moves frames between an open device and the link ends that use it, on their workers. */
#pragma once

#include "dataplane/ports/device.h"
#include "runtime/runtime.h"

/* Sets the hooks of the device's ends, whose contexts have cores and whose ports have pools. */
int fw_device_traffic_start(struct fw_device *device, struct fw_runtime *runtime,
			    struct fw_error *error);

/* On the control thread, now and then: looks at the signal, or connects a memif client. */
void fw_device_watch(struct fw_device *device);

void fw_device_set_signal(struct fw_device *device, bool present);

struct fw_port_counters {
	uint64_t dropped_frames; /* that it would not take, or that found no way to another core */
	uint64_t ignored_frames; /* of other protocols */
};

/* The end under whose name the device's counters go. Any thread may ask for those. */
struct fw_end *fw_device_traffic_owner(const struct fw_device *device);
struct fw_port_counters fw_device_traffic_counters(const struct fw_device *device);

/* On the control thread: the frames so far that came when the device had no room for them. */
uint64_t fw_device_traffic_missed(const struct fw_device *device);

/* When the cores have stopped: adds what the device dropped to the ends' `nic_drops`. */
void fw_device_traffic_add_drops(struct fw_device *device);

/* Releases the frames that are under way. It does not touch the ends. */
void fw_device_traffic_free(struct fw_device *device);
