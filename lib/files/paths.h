/* SPDX-License-Identifier: Apache-2.0 */
/* Folders, paths and descriptors, for whatever reads or writes files. On the caller's thread. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"

/* Makes a folder and those above it, and checks that files can be made in it. */
int fw_make_folders(const char *path, struct fw_error *error);

/* Makes the folders above a file that is to be written. */
int fw_make_folders_for(const char *path, struct fw_error *error);

/* The caller frees it. */
char *fw_folder_of(const char *path);

/* Whether both exist and are one file, by whatever names. */
bool fw_same_file(const char *path, const char *other);

/* Whether writing `output` would change the stored file `input`. Either may be "-". */
bool fw_would_overwrite(const char *output, const char *input);

/* Whatever its case. */
bool fw_has_extension(const char *path, const char *extension);

/* A descriptor of a new file in TMPDIR that has no name, or -1. */
int fw_temporary_file(struct fw_error *error);

/* Lifts a soft limit (RLIMIT_*) to the hard one: a large pod has files open for each link. */
void fw_limit_raise(int resource);
