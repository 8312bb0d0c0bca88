/* SPDX-License-Identifier: Apache-2.0 */
/* The arguments that a caller gives to a collective. It runs on the accelerator's worker. */
#pragma once

#include "inc/member/group.h"

/* Checks a caller's arguments, and makes their signature. */
int fw_collective_sign(const struct fw_group *group, const struct fw_collective *collective,
		       struct fw_signature *signature, struct fw_error *error);
