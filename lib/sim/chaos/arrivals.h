/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The requests that targets have carried out, and that no answer has been matched with yet. For the
 * simulator's thread.
 */
#pragma once

#include "base/common.h"

/* All zero is empty. */
struct fw_arrivals {
	struct fw_arrival *slots;
	size_t capacity, used;
};

void fw_arrivals_free(struct fw_arrivals *arrivals);

/* `key` is a hash of all that an answer shows of its request. */
void fw_arrivals_add(struct fw_arrivals *arrivals, uint64_t key, fw_time now);

/* Takes one away. False if none is left, or all came before the request was issued. */
bool fw_arrivals_match(struct fw_arrivals *arrivals, uint64_t key, fw_time issued_at);
