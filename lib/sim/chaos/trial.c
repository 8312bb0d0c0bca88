/* SPDX-License-Identifier: Apache-2.0 */
/* Records the first invariant that a trial breaks, on the simulator's thread. */
#include "sim/chaos/trial.h"

#include <stdarg.h>
#include <stdio.h>

const char *const fw_invariant_names[] = {
	[FW_INVARIANT_BYTES] = "bytes",	      [FW_INVARIANT_ONCE] = "exactly once",
	[FW_INVARIANT_ORDER] = "order",	      [FW_INVARIANT_ANSWERS] = "own answer",
	[FW_INVARIANT_STEPS] = "same step",   [FW_INVARIANT_SURVIVAL] = "survival",
	[FW_INVARIANT_PROGRESS] = "progress", [FW_INVARIANT_CREDITS] = "credits",
};

void
fw_trial_breach(struct fw_trial *trial, enum fw_invariant invariant, const char *format, ...)
{
	va_list arguments;

	if (trial->broken != FW_ALL_HOLD)
		return;
	trial->broken = invariant;
	va_start(arguments, format);
	vsnprintf(trial->cause.text, sizeof(trial->cause.text), format, arguments);
	va_end(arguments);
}
