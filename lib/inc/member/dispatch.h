/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Messages that name a call by its number. One of another generation is dropped, and one that comes
 * before its call is kept. A member that is late for a call, or has missed its end, is told the
 * outcome by any that remembers. It runs on the accelerator's worker.
 */
#pragma once

#include "inc/member/private.h"

void fw_member_dispatch(struct fw_member *member, const struct fw_envelope *envelope);

/* Takes up the messages of a group that came before their call or their generation. */
void fw_dispatch_early(const struct fw_group *group);
