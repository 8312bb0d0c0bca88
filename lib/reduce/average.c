/* SPDX-License-Identifier: Apache-2.0 */
/* Averages integers, on the caller's thread. The sum has a wider type, so it does not wrap. */
#include <string.h>

#include "reduce/kernel.h"

#define STEP 64

/* Each step is summed in full before any of it is stored, since `out` may be an input. */
#define DEFINE_AVERAGE(name, type, wide)                                                          \
	static void average_##name(uint32_t ranks, uint8_t *out, bool out_partial,                \
				   const struct fw_operand *inputs, unsigned int input_count,     \
				   size_t at, size_t count)                                       \
	{                                                                                         \
		wide sums[STEP] = {0}, partials[STEP] = {0};                                      \
		type values[STEP] = {0};                                                          \
                                                                                                  \
		for (const struct fw_operand *input = inputs; input < inputs + input_count;       \
		     input++) {                                                                   \
			const size_t size = input->partial ? sizeof(wide) : sizeof(type);         \
                                                                                                  \
			memcpy(input->partial ? (void *)partials : values,                        \
			       (const uint8_t *)input->elements + at * size, count * size);       \
			/* A partial sum comes off the wire, and may be anything. */              \
			for (size_t i = 0; input->partial && i < STEP; i++)                       \
				(void)__builtin_add_overflow(sums[i], partials[i], &sums[i]);     \
			for (size_t i = 0; !input->partial && i < STEP; i++)                      \
				(void)__builtin_add_overflow(sums[i], (wide)values[i], &sums[i]); \
		}                                                                                 \
		if (out_partial) {                                                                \
			memcpy(out + at * sizeof(wide), sums, count * sizeof(wide));              \
			return;                                                                   \
		}                                                                                 \
		for (size_t i = 0; i < count; i++)                                                \
			values[i] = (type)(sums[i] / (wide)ranks);                                \
		memcpy(out + at * sizeof(type), values, count * sizeof(type));                    \
	}

DEFINE_AVERAGE(int8, int8_t, int32_t) /* NOLINT(bugprone-signed-char-misuse): it is a number */
DEFINE_AVERAGE(int16, int16_t, int32_t)
DEFINE_AVERAGE(int32, int32_t, int64_t)
DEFINE_AVERAGE(int64, int64_t, __int128)
DEFINE_AVERAGE(uint8, uint8_t, uint32_t)
DEFINE_AVERAGE(uint16, uint16_t, uint32_t)
DEFINE_AVERAGE(uint32, uint32_t, uint64_t)
DEFINE_AVERAGE(uint64, uint64_t, unsigned __int128)

void
fw_average_integers(const struct fw_reduction *reduction, void *out, bool out_partial,
		    const struct fw_operand *inputs, unsigned int input_count, size_t count)
{
	static __typeof__(average_int8) *const averages[] = {
		[FW_INT8] = average_int8,     [FW_INT16] = average_int16,
		[FW_INT32] = average_int32,   [FW_INT64] = average_int64,
		[FW_UINT8] = average_uint8,   [FW_UINT16] = average_uint16,
		[FW_UINT32] = average_uint32, [FW_UINT64] = average_uint64,
	};

	for (size_t at = 0; at < count; at += STEP)
		averages[reduction->dtype](reduction->ranks, out, out_partial, inputs, input_count,
					   at, FW_MIN(count - at, STEP));
}
