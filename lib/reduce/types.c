/* SPDX-License-Identifier: Apache-2.0 */
/* The names of types, operations and roundings. Any thread may read them. */
#include "reduce/types.h"

const char *const fw_dtype_names[FW_DTYPES + 1] = {
	[FW_INT8] = "int8",	  [FW_INT16] = "int16",	  [FW_INT32] = "int32",
	[FW_INT64] = "int64",	  [FW_UINT8] = "uint8",	  [FW_UINT16] = "uint16",
	[FW_UINT32] = "uint32",	  [FW_UINT64] = "uint64", [FW_FP8E4M3] = "fp8e4m3",
	[FW_FP8E5M2] = "fp8e5m2", [FW_BF16] = "bf16",	  [FW_FP16] = "fp16",
	[FW_FP32] = "fp32",	  [FW_FP64] = "fp64",
};

const char *const fw_reduce_op_names[FW_REDUCE_OPS + 1] = {
	[FW_OP_SUM] = "sum", [FW_OP_PROD] = "prod", [FW_OP_MIN] = "min", [FW_OP_MAX] = "max",
	[FW_OP_AVG] = "avg", [FW_OP_AND] = "and",   [FW_OP_OR] = "or",	 [FW_OP_XOR] = "xor",
};

const char *const fw_rounding_names[FW_ROUNDINGS + 1] = {
	[FW_ROUND_NEAREST] = "nearest",
	[FW_ROUND_STOCHASTIC] = "stochastic",
};
