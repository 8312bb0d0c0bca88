/* SPDX-License-Identifier: Apache-2.0 */
/* Pods for tests: one example, changed by settings. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/config.h"

#include <cmocka.h>

/* Four accelerators on sw0, writing. Its keys are on lines 2 to 6. */
extern const char example[];

/*
 * As "dir/pod.json" in `sim`. Settings are separated by spaces. In both texts ' stands for ",
 * which keeps them readable.
 */
struct fw_pod *try_pod(const char *text, const char *settings, struct fw_error *error);

/* The example, which must load and survive an export. */
struct fw_pod *example_with(const char *settings);

void assert_contains(const char *text, const char *part);
void assert_refused(const char *text, const char *settings, const char *message);
