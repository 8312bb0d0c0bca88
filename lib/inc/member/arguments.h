/* SPDX-License-Identifier: Apache-2.0 */
/* The arguments that a caller gives to a collective. It runs on the accelerator's worker. */
#pragma once

#include "inc/member/group.h"

/* What the members compare, of a collective that has passed fw_collective_check(). */
struct fw_signature fw_collective_signature(const struct fw_group *group,
					    const struct fw_collective *collective);
