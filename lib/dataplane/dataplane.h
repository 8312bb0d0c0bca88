/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The driver of `flitway run`: it polls a runtime's contexts on DPDK cores, and carries its
 * frames through rings, shared memory and DPDK ports.
 *
 * The control thread calls, in this order: fw_dataplane_open(), fw_scenario_run_create(),
 * fw_dataplane_attach(), fw_dataplane_run(), fw_scenario_run_destroy(), fw_dataplane_close().
 *
 * DPDK starts once in a process, with the first dataplane's arguments. After that one is closed
 * another may be opened, if neither has `ports`.
 */
#pragma once

#include "runtime/runtime.h"

struct fw_dataplane;

struct fw_dataplane_options {
	const bool *local; /* by node, as in fw_runtime_options */
	/* Added to DPDK's arguments. They replace ours where the two conflict. */
	char *const *eal_arguments;
	uint32_t eal_argument_count;
	/* So many pairs of cores, whatever the CPUs, for fw_dataplane_step(). No `ports` then. */
	uint32_t stepped_pairs;
	/* One core, in somebody else's program: see embedded.h. */
	bool embedded;
	/* DPDK makes its telemetry socket, where it can. */
	bool telemetry;
};

/* Cores are numbered pair by pair. Accelerators and switches' cores are each dealt in turn. */
enum fw_stepped_core {
	FW_CORE_OF_SWITCHES,
	FW_CORE_OF_ACCELERATORS,
	FW_STEPPED_PAIR,
};

/* Whether this machine has the CPUs and ports that the local nodes name. It starts nothing. */
int fw_dataplane_check(const struct fw_pod *pod, const bool *local, struct fw_error *error);

/*
 * Starts DPDK and opens every port. A link that was given no `mtu` gets its interface's. `pod` and
 * what `options` points to must outlive the dataplane. After a failure, errno is EADDRINUSE if
 * another process has a node or a socket.
 */
struct fw_dataplane *fw_dataplane_open(struct fw_pod *pod,
				       const struct fw_dataplane_options *options,
				       struct fw_error *error);

/* Fills in the hooks of the runtime, which has the same pod and local nodes. */
int fw_dataplane_attach(struct fw_dataplane *dataplane, struct fw_runtime *runtime,
			struct fw_error *error);

/*
 * Runs the workers, and updates the runtime on this thread until it is over; then concludes it.
 * Only this thread takes signals, and one that has a handler leads to a check-in at once.
 */
int fw_dataplane_run(struct fw_dataplane *dataplane, struct fw_supervisor *supervisor,
		     struct fw_error *error);

/*
 * Instead of fw_dataplane_run(): one whole turn of a core's poll loop, on this thread. It never
 * sleeps, and returns whether there was work. The caller updates and concludes the runtime.
 */
bool fw_dataplane_step(struct fw_dataplane *dataplane, uint32_t core);

/* Sets a stepped core's clock, which then runs or stands still. Its time never goes back. */
void fw_dataplane_set_clock(struct fw_dataplane *dataplane, uint32_t core, fw_time now, bool runs);

/* The time that the runtime is given. It is zero when fw_dataplane_open() returns. */
fw_time fw_dataplane_now(const struct fw_dataplane *dataplane);

/* The time of day at time zero, since 1970: for fw_runtime_options.capture_origin. */
fw_time fw_dataplane_origin(const struct fw_dataplane *dataplane);

/*
 * In a child of fork(), in place of fw_dataplane_close(): closes the child's descriptors, and does
 * nothing that the parent or a peer would notice.
 */
void fw_dataplane_disown(struct fw_dataplane *dataplane);

/* NULL is allowed. So is a dataplane that fw_fatal() has interrupted. */
void fw_dataplane_close(struct fw_dataplane *dataplane);
