/* SPDX-License-Identifier: Apache-2.0 */
/* The element types, operations and roundings of a reduction. Any thread may use them. */
#pragma once

#include "base/common.h"

enum fw_dtype {
	FW_INT8,
	FW_INT16,
	FW_INT32,
	FW_INT64,
	FW_UINT8,
	FW_UINT16,
	FW_UINT32,
	FW_UINT64,
	FW_FP8E4M3,
	FW_FP8E5M2,
	FW_BF16,
	FW_FP16,
	FW_FP32,
	FW_FP64,
	FW_DTYPES,
};

enum fw_reduce_op {
	FW_OP_SUM,
	FW_OP_PROD,
	FW_OP_MIN,
	FW_OP_MAX,
	FW_OP_AVG,
	FW_OP_AND,
	FW_OP_OR,
	FW_OP_XOR,
	FW_REDUCE_OPS,
};

enum fw_rounding {
	FW_ROUND_NEAREST,
	FW_ROUND_STOCHASTIC,
	FW_ROUNDINGS,
};

/* As the pod file spells them. Each table ends with NULL. */
extern const char *const fw_dtype_names[FW_DTYPES + 1];
extern const char *const fw_reduce_op_names[FW_REDUCE_OPS + 1];
extern const char *const fw_rounding_names[FW_ROUNDINGS + 1];

FW_INLINE size_t
fw_dtype_size(enum fw_dtype dtype)
{
	static const uint8_t sizes[FW_DTYPES] = {
		[FW_INT8] = 1,	  [FW_INT16] = 2,   [FW_INT32] = 4,  [FW_INT64] = 8,
		[FW_UINT8] = 1,	  [FW_UINT16] = 2,  [FW_UINT32] = 4, [FW_UINT64] = 8,
		[FW_FP8E4M3] = 1, [FW_FP8E5M2] = 1, [FW_BF16] = 2,   [FW_FP16] = 2,
		[FW_FP32] = 4,	  [FW_FP64] = 8,
	};

	return sizes[dtype];
}

FW_INLINE bool
fw_dtype_is_float(enum fw_dtype dtype)
{
	return dtype >= FW_FP8E4M3;
}

FW_INLINE bool
fw_dtype_is_signed_integer(enum fw_dtype dtype)
{
	return dtype <= FW_INT64;
}

/* False for values outside the enums too, so it can check what came off the wire. */
FW_INLINE bool
fw_op_applies(enum fw_dtype dtype, enum fw_reduce_op op)
{
	if ((unsigned int)dtype >= FW_DTYPES || (unsigned int)op >= FW_REDUCE_OPS)
		return false;
	return op < FW_OP_AND || !fw_dtype_is_float(dtype);
}

/* The type in which elements are combined, unless they are integers to be averaged. */
FW_INLINE enum fw_dtype
fw_partial_dtype(enum fw_dtype dtype)
{
	return fw_dtype_is_float(dtype) && dtype != FW_FP64 ? FW_FP32 : dtype;
}

FW_INLINE bool
fw_is_integer_average(enum fw_dtype dtype, enum fw_reduce_op op)
{
	return op == FW_OP_AVG && !fw_dtype_is_float(dtype);
}

/* Of an element of a partial result. The sum for an average has room for 65,536 integers. */
FW_INLINE size_t
fw_partial_size(enum fw_dtype dtype, enum fw_reduce_op op)
{
	return fw_is_integer_average(dtype, op) ? FW_MAX(2 * fw_dtype_size(dtype), sizeof(int32_t))
						: fw_dtype_size(fw_partial_dtype(dtype));
}
