/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A job's links. An engine repairs nothing: when its tree lacks a link it says so, and the members
 * go to another tree. There it sends a join request to those who have not come, so that all meet on
 * the same one. It runs on the engine's worker. All but the first of these may free the job.
 */
#pragma once

#include "inc/engine/job.h"

void fw_job_note_joined(struct fw_job *job, struct fw_neighbour *child);
/* Asks those who have not come to join, if it is to. False if a link is lacking for now. */
bool fw_job_solicit(struct fw_job *job);
/* False if a link that it relies on has changed, and so it has given up. */
bool fw_job_check_links(struct fw_job *job);
/* Gives this attempt up, for want of that neighbour; or with NULL, of none. */
void fw_job_lose(struct fw_job *job, const struct fw_neighbour *lacking);
/* Passes on a RESULT that is its own, or has come from a neighbour. */
void fw_job_tear_down(struct fw_job *job, const struct fw_message *result, bool from_parent);
