/* SPDX-License-Identifier: Apache-2.0 */
/* What the dataplane's tests share: cmocka, and a pod made without a file. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "pod/pod.h"

#define STAR_MOST 8

/* Accelerators gpu0 and up, each linked to sw0, the last node. Link n has channel n. */
struct star {
	struct fw_pod pod;
	struct fw_pod_node nodes[STAR_MOST + 1];
	struct fw_pod_link links[STAR_MOST];
	char link_names[STAR_MOST][24];
};

/* Always the same object, made afresh. */
struct star *star_of(uint32_t accelerators, uint32_t switch_cores);

void assert_mentions(const char *text, const char *part);
