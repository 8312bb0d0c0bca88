/* SPDX-License-Identifier: Apache-2.0 */
/* Small pods of every shape, with workloads of every kind, that follow from a seed. */
#pragma once

#include "base/error.h"

/* A seed gives the same shape and workloads with each of these. */
enum keying {
	KEYS_BY_SEED,
	KEYS_NEVER,
	KEYS_ALWAYS,
};

/* Writes pod.json into a folder that exists, with the key and the inputs that it names. */
int write_random_pod(const char *folder, uint64_t seed, enum keying keying, struct fw_error *error);

/* Removes a folder with all that it holds. */
void remove_folder(const char *folder);
