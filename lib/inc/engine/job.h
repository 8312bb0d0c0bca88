/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A job's life: its place in the tree, the messages that it sends, and its end. It runs on the
 * engine's worker.
 */
#pragma once

#include "inc/engine/job_data.h"

/* NULL if this engine is not in the tree that the message describes. */
struct fw_job *fw_job_create(struct fw_engine *engine, const struct fw_message *params,
			     const struct fw_txn_header *header);
void fw_job_free(struct fw_job *job);

/* Takes `port` for the way to a neighbour, which lasts as long as the link's session. */
void fw_job_bind(const struct fw_job *job, struct fw_neighbour *neighbour, uint16_t port);
/* Whether nothing that has passed between the two since can have been lost. */
bool fw_job_link_holds(const struct fw_job *job, const struct fw_neighbour *neighbour);
/* As that, but it leaves the tunnel out of account. */
bool fw_job_port_holds(const struct fw_job *job, const struct fw_neighbour *neighbour);
const struct fw_tunnel *fw_job_tunnel(const struct fw_job *job,
				      const struct fw_neighbour *neighbour);

/* Sends its parameters, as a message of that kind. */
void fw_job_send(struct fw_job *job, const struct fw_neighbour *to, enum fw_message_kind kind);
/* Gives up the chunks that are under way, and their slots. */
void fw_job_stop(struct fw_job *job);
/* These tell the children, and may free it. `tell_parent` is false if the parent has ended it. */
void fw_job_end(struct fw_job *job, enum fw_outcome outcome, uint16_t failed_id, bool tell_parent);
void fw_job_end_by_message(struct fw_job *job, const struct fw_message *message, bool tell_parent);
