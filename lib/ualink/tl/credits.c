/* SPDX-License-Identifier: Apache-2.0 */
/* Grants RX credits and takes in TX credits, on the link's worker. */
#include "ualink/tl/credits.h"

/* Each channel has this share of the buffers to itself, so a blocked one cannot stop the others. */
#define RESERVED_SHARE 16

void
fw_ledger_init(struct fw_credit_ledger *ledger, uint32_t capacity)
{
	uint32_t reserve = capacity / RESERVED_SHARE;

	*ledger = (struct fw_credit_ledger){.capacity = capacity};
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		unsigned int each = which < FW_REQUEST_DATA ? 1 : FW_MAX_BEATS;

		for (unsigned int vc = 0; vc < FW_CHANNELS; vc++)
			ledger->owed.of[which][vc] = reserve * each;
		ledger->owed.of[which][FW_POOL] = (capacity - FW_CHANNELS * reserve) * each;
		ledger->owed_total[which] = capacity * each;
	}
}

void
fw_ledger_restart(struct fw_credit_ledger *ledger)
{
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		for (unsigned int stock = 0; stock < FW_STOCKS; stock++) {
			ledger->owed.of[which][stock] += ledger->permitted.of[which][stock];
			ledger->owed_total[which] += ledger->permitted.of[which][stock];
			ledger->permitted.of[which][stock] = 0;
		}
	}
}

uint32_t
fw_ledger_grant(struct fw_credit_ledger *ledger)
{
	uint32_t field = 0;

#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		int32_t *owed = ledger->owed.of[which], count;
		unsigned int stock = FW_POOL, bits = fw_credit_count_bits(which);

		if (owed[FW_POOL] < (1 << bits) - 1 && owed[FW_POOL] != ledger->owed_total[which]) {
			for (unsigned int vc = 0; vc < FW_CHANNELS; vc++)
				stock = owed[vc] > owed[stock] ? vc : stock;
			if (stock != FW_POOL)
				field |= (FW_CHANNELS | stock)
					 << bits << fw_credit_places[which].low;
		}
		count = FW_MIN(owed[stock], (1 << bits) - 1);
		field |= (uint32_t)count << fw_credit_places[which].low;
		owed[stock] -= count;
		ledger->owed_total[which] -= count;
		ledger->permitted.of[which][stock] += count;
	}
	return field;
}

uint32_t
fw_ledger_in_use(const struct fw_credit_ledger *ledger)
{
	uint32_t in_use = FW_TXN_KINDS * ledger->capacity;

	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		in_use -= ledger->owed_total[kind];
		for (unsigned int stock = 0; stock < FW_STOCKS; stock++)
			in_use -= ledger->permitted.of[kind][stock];
	}
	return in_use;
}

const char *
fw_wallet_add_any(struct fw_credit_wallet *wallet, uint32_t field, struct fw_credits_seen *seen)
{
#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		uint32_t value = fw_get_bits(field, fw_credit_places[which].high,
					     fw_credit_places[which].low);
		uint32_t count = value & ((1 << fw_credit_count_bits(which)) - 1);
		uint32_t lead = value >> fw_credit_count_bits(which);
		unsigned int stock = lead & FW_CHANNELS ? lead % FW_CHANNELS : FW_POOL;
		uint32_t *marks = stock == FW_POOL ? &seen->of_pool : &seen->of_channels;
		uint32_t mark = stock == FW_POOL ? ((1U << fw_credit_count_bits(which)) - 1)
							   << fw_credit_places[which].low
						 : 1U << (which * FW_CHANNELS + stock);
		unsigned int kept_as = which == FW_RESPONSE_DATA
					       ? fw_wallet_data_class(wallet, FW_RESPONSE, stock)
					       : which;

		if (count == 0)
			continue;
		if (fw_unlikely(*marks & mark))
			return "two counts for one kind of credit in a control half";
		if (fw_unlikely(wallet->counts.of[kept_as][stock] >= FW_MOST_CREDITS_HELD))
			return "more credits than any buffer holds";
		*marks |= mark;
		wallet->counts.of[kept_as][stock] += count;
	}
	return NULL;
}

void
fw_wallet_complete(struct fw_credit_wallet *wallet, bool shared_data)
{
	wallet->complete = true;
	if (!shared_data)
		return;
	wallet->shared_data = true;
	wallet->counts.of[FW_REQUEST_DATA][FW_POOL] += wallet->counts.of[FW_RESPONSE_DATA][FW_POOL];
	wallet->counts.of[FW_RESPONSE_DATA][FW_POOL] = 0;
}
