/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How children join a job, and its deadlines. It runs on the engine's worker. Any of these may free
 * the job.
 */
#pragma once

#include "inc/engine/job_links.h"

void fw_job_join(struct fw_job *job, struct fw_neighbour *child, const struct fw_message *message);
/* A multicast's target has answered its invitation. */
void fw_job_take_target(struct fw_job *job, struct fw_neighbour *child, bool has_accepted);
/* Goes on, if it is gathering and every child has joined. */
void fw_job_gather(struct fw_job *job);
/* Acts on its deadline if that has passed, and otherwise has the engine look again then. */
void fw_job_check_time(struct fw_job *job);
