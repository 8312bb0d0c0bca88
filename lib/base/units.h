/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Quantities as people write them, in any locale and on any thread: 0x1000, 1.5GiB, 1e3 us, 1Gbps.
 * MB is 10^6 bytes, MiB is 2^20, and B is not b. A parser that fails leaves its result alone.
 */
#pragma once

#include "base/error.h"

struct fw_text {
	char text[32];
};

/* Without a unit: bytes, seconds, bits a second. Rounded to a byte, a nanosecond, a bit. */
int fw_parse_size(const char *text, uint64_t *bytes, struct fw_error *error);
int fw_parse_time(const char *text, fw_time *time, struct fw_error *error);
int fw_parse_rate(const char *text, uint64_t *bits_per_second, struct fw_error *error);

/* A whole number with no unit. */
int fw_parse_count(const char *text, uint64_t *count, struct fw_error *error);

/* 0 to 1, or 0% to 100%. */
int fw_parse_chance(const char *text, double *chance, struct fw_error *error);

/* Exact: the text parses back to the same value. */
struct fw_text fw_size_text(uint64_t bytes);
struct fw_text fw_time_text(fw_time time);
struct fw_text fw_rate_text(uint64_t bits_per_second);
struct fw_text fw_count_text(uint64_t count);
