/* SPDX-License-Identifier: Apache-2.0 */
/* Expands and folds host lists, such as "gpu[0-3,8],cpu0", on any thread. */
#pragma once

#include "base/nearest.h"
#include "pod/pod.h"

#define FW_MAX_LINK_NAME (2 * FW_MAX_NAME + 8) /* FROM:TO:N */

/* Starts zeroed; free `items`. */
struct fw_names {
	char (*items)[FW_MAX_LINK_NAME + 1];
	uint32_t count;
};

/* Adds the names of a host list. Refuses to grow past `limit` names, before it allocates. */
int fw_names_expand(struct fw_names *names, const char *list, uint32_t limit,
		    struct fw_error *error);

/* Adds one name as it is. */
void fw_names_add(struct fw_names *names, const char *name);

/* A host list that expands to `names`, in their order. To be freed. */
char *fw_names_fold(const struct fw_names *names);

/* Whether a node, class or workload may be called so. */
int fw_name_check(const char *name, struct fw_error *error);
