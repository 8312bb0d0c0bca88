/* SPDX-License-Identifier: Apache-2.0 */
/* Folders and descriptors, for whatever writes a run's files. */
#pragma once

#include "base/error.h"

/* Makes a folder and those above it, and checks that files can be made in it. */
int fw_make_folders(const char *path, struct fw_error *error);

/* Raises the limit on open files as far as it goes: a large pod has one or more for each link. */
void fw_allow_many_files(void);

/* Whether both exist and are one file, by whatever names. */
bool fw_same_file(const char *path, const char *other);
