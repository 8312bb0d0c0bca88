/* SPDX-License-Identifier: Apache-2.0 */
/* Copies an accelerator's memory from and to a file, on the caller's thread. */
#pragma once

#include "endpoint/memory.h"

/* Puts the file at address 0. */
int fw_memory_load(struct fw_memory *memory, const char *path, struct fw_error *error);

/* Writes a file of the memory's size, with holes where it is zero. An old one stays until then. */
int fw_memory_dump(const struct fw_memory *memory, const char *path, struct fw_error *error);
