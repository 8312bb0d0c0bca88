/* SPDX-License-Identifier: Apache-2.0 */
/* A collective's arguments: what is allowed, and what of them the members compare. */
#pragma once

#include "inc/member.h"
#include "inc/protocol.h"

/* Checks a caller's arguments, and makes their signature. */
int fw_collective_sign(const struct fw_group *group, const struct fw_collective *collective,
		       struct fw_signature *signature, struct fw_error *error);

/* Which rule a signature breaks, or NULL. It may have come off the wire. */
const char *fw_signature_fault(const struct fw_signature *signature, uint32_t ranks,
			       uint64_t address);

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
