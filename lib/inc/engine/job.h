/* SPDX-License-Identifier: Apache-2.0 */
/* What an engine does with a job, by the file that does it. It runs on the engine's worker. */
#pragma once

#include "inc/engine/port.h"

/* buffers.c: its slots, each for one chunk under way. */

/* Sets the sizes of chunks and slots, once every child has joined. */
void fw_job_plan(struct fw_job *job);
/* False if the engine is full. */
bool fw_job_reserve(struct fw_job *job);
void fw_job_unreserve(struct fw_job *job);
size_t fw_job_buffer_bytes(const struct fw_job *job);

/* job_data.c: its chunks. These leave it to the caller to end it. */

/* Answers all that the parent has asked, with a failure. */
void fw_job_refuse_parent(struct fw_job *job);
/* At the top: starts the chunks that there are slots for. Returns whether all are done. */
bool fw_job_advance(struct fw_job *job);
/* A read or write from the parent. With FW_STATUS_OK, it is answered later. */
enum fw_status fw_job_take_request(struct fw_job *job, const struct fw_txn *request);
/* Returns FW_DONE, FW_LOST or FW_REFUSED if that ends the job, and otherwise FW_OUTCOMES. */
enum fw_outcome fw_job_take_response(struct fw_job *job, struct fw_pending pending,
				     const struct fw_txn *response);

/* job.c: its place in the tree, the messages that it sends, and its end. */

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

/* Sends its parameters, as a message of that kind. */
void fw_job_send(struct fw_job *job, const struct fw_neighbour *to, enum fw_message_kind kind);
/* Gives up the chunks that are under way, and their slots. */
void fw_job_stop(struct fw_job *job);
/* These tell the children, and may free it. `tell_parent` is false if the parent has ended it. */
void fw_job_end(struct fw_job *job, enum fw_outcome outcome, uint16_t failed_id, bool tell_parent);
void fw_job_end_by_message(struct fw_job *job, const struct fw_message *message, bool tell_parent);

/* job_links.c: its links. All but the first of these may free it. */

void fw_job_note_joined(struct fw_job *job, struct fw_neighbour *child);
/* Asks those who have not come to join, if it is to. False if a link is lacking for now. */
bool fw_job_solicit(struct fw_job *job);
/* False if a link that it relies on has changed, and so it has given up. */
bool fw_job_check_links(struct fw_job *job);
/* Gives this attempt up, for want of that neighbour; or with NULL, of none. */
void fw_job_lose(struct fw_job *job, const struct fw_neighbour *lacking);
/* Passes on a RESULT that is its own, or has come from a neighbour. */
void fw_job_tear_down(struct fw_job *job, const struct fw_message *result, bool from_parent);

/* job_join.c: how its children join, and its deadlines. Any of these may free it. */

void fw_job_join(struct fw_job *job, struct fw_neighbour *child, const struct fw_message *message);
/* A multicast's target has answered its invitation. */
void fw_job_take_target(struct fw_job *job, struct fw_neighbour *child, bool has_accepted);
/* Goes on, if it is gathering and every child has joined. */
void fw_job_gather(struct fw_job *job);
/* Acts on its deadline if that has passed, and otherwise has the engine look again then. */
void fw_job_check_time(struct fw_job *job);
