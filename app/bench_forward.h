/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The rig that measures a switch. Real accelerators make and verify the traffic. They take turns
 * with the switch, and the clock runs for the whole of the switch's poll loop.
 */
#pragma once

#include "bench.h"
#include "fabric/fabric.h"

/* Accelerators gpu0 and up around switch sw0, each sending to all others. All zero will do. */
struct forward_case {
	const char *workload; /* its keys, as JSON; 256-byte writes if NULL */
	uint32_t ports;	      /* 4 */
	uint32_t mtu;	      /* 9000 */
	uint32_t credits;     /* 96, which saturate a link */
	const char *more;     /* further keys of the pod, as JSON that ends in a comma */
	fw_time sampling;     /* telemetry's interval, or zero for none */
	/* Optional: changes the options before the fabric is made. */
	void (*adjust)(const struct forward_case *item, struct fw_fabric_options *options);
};

/*
 * For a bench_case whose context is a forward_case: the Gb/s of payload that is delivered for the
 * switch's own time. Fails unless all of it arrived intact.
 */
int forward_measure(const struct bench *bench, const void *context, double *gbps,
		    struct fw_error *error);

/* The same with plain traffic of the default case, whatever the context. */
int forward_measure_default(const struct bench *bench, const void *context, double *gbps,
			    struct fw_error *error);
