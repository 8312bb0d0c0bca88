/* SPDX-License-Identifier: Apache-2.0 */
/* A collective's arguments: what is allowed, and what of them the members compare. */
#pragma once

#include "inc/member/member.h"
#include "inc/protocol.h"

/* Checks a caller's arguments, and makes their signature. */
int fw_collective_sign(const struct fw_group *group, const struct fw_collective *collective,
		       struct fw_signature *signature, struct fw_error *error);

/* Which rule a signature breaks, or NULL. It may have come off the wire. */
const char *fw_signature_fault(const struct fw_signature *signature, uint32_t ranks,
			       uint64_t address);

/* Whether they differ. If so, fills in `mismatch`, in which `other` is the ID of `usual`'s owner.
 */
bool fw_signatures_differ(const struct fw_signature *odd, const struct fw_signature *usual,
			  uint16_t other, struct fw_mismatch *mismatch);

static inline uint64_t
fw_signature_part_bytes(const struct fw_signature *signature)
{
	return signature->count * fw_dtype_size(signature->dtype);
}

static inline struct fw_reduction
fw_signature_reduction(const struct fw_signature *signature, uint32_t ranks)
{
	return (struct fw_reduction){signature->dtype, signature->op, signature->rounding, ranks,
				     signature->seed};
}
