/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A child of fork() keeps none of the library's descriptors: they would hide its parent's death
 * from the peers, and hold on to the accelerator's name. For the caller's thread.
 */
#pragma once

#include "client/driver.h"

/* Without the driver's lock. In between, it opens and closes descriptors only with the lock. */
void fw_fork_register(struct fw_driver *driver);
void fw_fork_unregister(struct fw_driver *driver);

/* Fails if the handlers could not be installed. */
int fw_fork_check(struct fw_error *error);
