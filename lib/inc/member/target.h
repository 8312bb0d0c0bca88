/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An accelerator as the target of multicast writes and atomics. An engine invites it to each
 * attempt, and then writes to a window. Only a call's latest attempt has one, so what a paused
 * switch still holds of an earlier one, or of the caller's last incarnation, never reaches memory,
 * and an atomic that is done again is applied once. It runs on the accelerator's worker.
 */
#pragma once

#include "endpoint/accelerator.h"

struct fw_target;

/* It becomes the accelerator's service, for one that has no member. A member has its own. */
struct fw_target *fw_target_create(struct fw_accelerator *accelerator);
/* NULL is allowed. */
void fw_target_destroy(struct fw_target *target);

/* Carries out a request or a run from an engine. Returns FW_STATUSES if it is not for a target. */
enum fw_status fw_target_serve(struct fw_target *target, const struct fw_txn *request);
