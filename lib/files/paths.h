/* SPDX-License-Identifier: Apache-2.0 */
/* Where a trace's files are. "-" is standard input or standard output. */
#pragma once

#include "base/error.h"

/* Whether writing `output` would change the stored file `input`, by whatever names. */
bool fw_would_overwrite(const char *output, const char *input);

/* Makes the folders above a file that is to be written. */
int fw_make_folders_for(const char *path, struct fw_error *error);

/* A descriptor of a new file in TMPDIR that has no name, or -1. */
int fw_temporary_file(struct fw_error *error);

/* Whether an output is new, or an ordinary file that may be written. Any other is just opened. */
bool fw_is_replaceable(const char *path);
