/* SPDX-License-Identifier: Apache-2.0 */
/* Folders and descriptors, for whatever writes a run's files. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"

/* Makes a folder and those above it, and checks that files can be made in it. */
int fw_make_folders(const char *path, struct fw_error *error);

/* Lifts a soft limit (RLIMIT_*) to the hard one: a large pod has files open for each link. */
void fw_limit_raise(int resource);

/* Whether both exist and are one file, by whatever names. */
bool fw_same_file(const char *path, const char *other);
