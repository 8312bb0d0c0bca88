/* SPDX-License-Identifier: Apache-2.0 */
/* Carries an end's frames over a shared-memory link, on the end's worker. */
#pragma once

#include "dataplane/shm/rendezvous.h"
#include "runtime/context.h"

/* What one end keeps open: a listener, a connection and two eventfds. */
#define FW_SHARED_END_DESCRIPTORS 4

struct fw_shared_end;

/* Sets the end's hooks. Its context has a core. */
struct fw_shared_end *fw_shared_end_create(struct fw_end *end,
					   const struct fw_rendezvous *rendezvous,
					   struct fw_error *error);

/* NULL is allowed in both. The second is as fw_shared_link_disown(). */
void fw_shared_end_destroy(struct fw_shared_end *shared);
void fw_shared_end_disown(struct fw_shared_end *shared);
