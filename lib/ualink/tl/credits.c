/* SPDX-License-Identifier: Apache-2.0 */
/* Grants RX credits and takes in TX credits, on the link's worker. */
#include "ualink/tl/credits.h"

void
fw_rx_credits_init(struct fw_rx_credits *rx_credits, uint32_t capacity)
{
	uint32_t reserve = capacity / FW_RESERVED_SHARE;

	*rx_credits = (struct fw_rx_credits){.capacity = capacity};
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		unsigned int each = which < FW_REQUEST_DATA ? 1 : FW_MAX_BEATS;

		for (unsigned int vc = 0; vc < FW_CHANNELS; vc++)
			rx_credits->owed.of[which][vc] = reserve * each;
		rx_credits->owed.of[which][FW_POOL] = fw_rx_credits_in_pool(capacity) * each;
		rx_credits->owed_total[which] = capacity * each;
	}
}

void
fw_rx_credits_restart(struct fw_rx_credits *rx_credits)
{
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		for (unsigned int credit_pool = 0; credit_pool < FW_CREDIT_POOLS; credit_pool++) {
			rx_credits->owed.of[which][credit_pool] +=
				rx_credits->permitted.of[which][credit_pool];
			rx_credits->owed_total[which] +=
				rx_credits->permitted.of[which][credit_pool];
			rx_credits->permitted.of[which][credit_pool] = 0;
		}
	}
}

FW_INLINE void
permit(struct fw_rx_credits *rx_credits, unsigned int which, unsigned int credit_pool,
       int32_t count)
{
	rx_credits->owed.of[which][credit_pool] -= count;
	rx_credits->owed_total[which] -= count;
	rx_credits->permitted.of[which][credit_pool] += count;
}

uint32_t
fw_rx_credits_grant(struct fw_rx_credits *rx_credits)
{
	uint32_t field = 0;

#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		int32_t *owed = rx_credits->owed.of[which], count;
		unsigned int credit_pool = FW_POOL, bits = fw_credit_count_bits(which);

		if (owed[FW_POOL] < (1 << bits) - 1 &&
		    owed[FW_POOL] != rx_credits->owed_total[which]) {
			for (unsigned int vc = 0; vc < FW_CHANNELS; vc++)
				credit_pool = owed[vc] > owed[credit_pool] ? vc : credit_pool;
			if (credit_pool != FW_POOL)
				field |= (FW_CHANNELS | credit_pool)
					 << bits << fw_credit_places[which].low;
		}
		count = FW_MIN(owed[credit_pool], (1 << bits) - 1);
		field |= (uint32_t)count << fw_credit_places[which].low;
		permit(rx_credits, which, credit_pool, count);
	}
	return field;
}

void
fw_rx_credits_grant_many(struct fw_rx_credits *rx_credits, uint64_t *fields, uint32_t count)
{
	int32_t left[FW_CREDIT_CLASSES];
	uint32_t index = 0;

#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++)
		left[which] = rx_credits->owed.of[which][FW_POOL];
	for (; index < count && (left[0] | left[1] | left[2] | left[3]) != 0; index++) {
		uint32_t field = 0;

#pragma GCC unroll 4
		for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
			const int32_t granted =
				FW_MIN(left[which], (1 << fw_credit_count_bits(which)) - 1);

			field |= (uint32_t)granted << fw_credit_places[which].low;
			left[which] -= granted;
		}
		fields[index] = field;
	}
#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++)
		permit(rx_credits, which, FW_POOL,
		       rx_credits->owed.of[which][FW_POOL] - left[which]);
	for (; index < count && fw_rx_credits_owes(rx_credits); index++)
		fields[index] = fw_rx_credits_grant(rx_credits);
	for (; index < count; index++)
		fields[index] = 0;
}

uint32_t
fw_rx_credits_in_use(const struct fw_rx_credits *rx_credits)
{
	uint32_t in_use = FW_TXN_KINDS * rx_credits->capacity;

	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		in_use -= rx_credits->owed_total[kind];
		for (unsigned int credit_pool = 0; credit_pool < FW_CREDIT_POOLS; credit_pool++)
			in_use -= rx_credits->permitted.of[kind][credit_pool];
	}
	return in_use;
}

const char *
fw_tx_credits_add_any(struct fw_tx_credits *tx_credits, uint32_t field,
		      struct fw_credits_seen *seen)
{
#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		uint32_t value = fw_get_bits(field, fw_credit_places[which].high,
					     fw_credit_places[which].low);
		uint32_t count = value & ((1 << fw_credit_count_bits(which)) - 1);
		uint32_t lead = value >> fw_credit_count_bits(which);
		unsigned int credit_pool = lead & FW_CHANNELS ? lead % FW_CHANNELS : FW_POOL;
		uint32_t *marks = credit_pool == FW_POOL ? &seen->of_pool : &seen->of_channels;
		uint32_t mark = credit_pool == FW_POOL ? ((1U << fw_credit_count_bits(which)) - 1)
								 << fw_credit_places[which].low
						       : 1U << (which * FW_CHANNELS + credit_pool);
		unsigned int kept_as =
			which == FW_RESPONSE_DATA
				? fw_tx_credits_data_class(tx_credits, FW_RESPONSE, credit_pool)
				: which;

		if (count == 0)
			continue;
		if (fw_unlikely(*marks & mark))
			return "two counts for one kind of credit in a control half";
		if (fw_unlikely(tx_credits->counts.of[kept_as][credit_pool] >=
				FW_MOST_CREDITS_HELD))
			return "more credits than any buffer holds";
		*marks |= mark;
		tx_credits->counts.of[kept_as][credit_pool] += count;
	}
	return NULL;
}

void
fw_tx_credits_complete(struct fw_tx_credits *tx_credits, bool shared_data)
{
	tx_credits->complete = true;
	if (!shared_data)
		return;
	tx_credits->shared_data = true;
	tx_credits->counts.of[FW_REQUEST_DATA][FW_POOL] +=
		tx_credits->counts.of[FW_RESPONSE_DATA][FW_POOL];
	tx_credits->counts.of[FW_RESPONSE_DATA][FW_POOL] = 0;
}
