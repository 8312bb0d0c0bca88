/* SPDX-License-Identifier: Apache-2.0 */
/* Folders and descriptors, for whatever writes a run's files. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"

/* Makes a folder and those above it, and checks that files can be made in it. */
int fw_make_folders(const char *path, struct fw_error *error);

/* A new file that is written beside an output, and then takes its place at once. */
struct fw_draft {
	char *path, *target;
};

/*
 * Returns a descriptor, or -1 with errno. If `path` is an ordinary file or a link to one, the draft
 * has that file's owners, mode and ACL, and is at no time open to anyone whom that keeps out.
 */
int fw_draft_open(struct fw_draft *draft, const char *path);

/* Each ends a draft that has opened, and leaves its descriptor alone. -1 with errno on failure. */
int fw_draft_publish(struct fw_draft *draft);
void fw_draft_discard(struct fw_draft *draft);

/* Lifts a soft limit (RLIMIT_*) to the hard one: a large pod has files open for each link. */
void fw_limit_raise(int resource);

/* Whether both exist and are one file, by whatever names. */
bool fw_same_file(const char *path, const char *other);
