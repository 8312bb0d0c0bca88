/* SPDX-License-Identifier: Apache-2.0 */
/* What an engine does with a job, by the file that does it. It runs on the engine's worker. */
#pragma once

#include "inc/engine/private.h"

/* buffers.c: its rings. */

/* Sets their sizes, once it knows its children. */
void fw_job_plan(struct fw_job *job);
/* False if the engine is full. Before all have joined, that is when it is half full. */
bool fw_job_reserve(struct fw_job *job, bool is_early);
/* This does nothing while it has tasks. The end of the last calls it again. */
void fw_job_unreserve(struct fw_job *job);
/* Whether the engine has so many requests queued that it must take on no more. */
bool fw_engine_is_congested(const struct fw_engine *engine);

/* circuits.c: its ways to its neighbours. */

/* It is made when it is first needed. On a member's port, `id` is that member's. */
struct fw_circuit *fw_engine_circuit(struct fw_engine *engine, uint16_t port, uint16_t id);
/* Brings its epoch up to date. */
void fw_engine_follow(const struct fw_engine *engine, struct fw_circuit *circuit);
/* Takes `port` for the way to a neighbour, which lasts as long as the circuit's epoch. */
void fw_job_bind(struct fw_neighbour *neighbour, uint16_t port);
/* Whether nothing that has passed between the two since can have been lost. */
bool fw_job_link_holds(const struct fw_neighbour *neighbour);
struct fw_sending fw_job_sending(const struct fw_neighbour *to, enum fw_pending_kind pending);
/* It fills in what differs between neighbours. */
void fw_job_post(struct fw_neighbour *to, struct fw_message message, enum fw_pending_kind pending);

/* tasks.c: the work on its data. */

static inline uint8_t *
fw_place_in_ring(const struct fw_neighbour *sender, uint32_t block_on_wire)
{
	return sender->ring +
	       (size_t)(block_on_wire & (sender->job->window * sender->widening - 1)) * FW_BLOCK;
}

/* The core that has the place of this block of the stream, in all of the job's rings. */
uint32_t fw_job_core_at(const struct fw_job *job, uint32_t position);
/* Runs a task, or has its core do so. */
void fw_job_begin_task(struct fw_engine_task *task);

/* job_data.c: its streams. These leave it to the caller to end it. */

/* Has its streams begin there. It has buffers. */
void fw_job_rewind(struct fw_job *job, uint32_t from);
/* All have joined, so it tells them how far they may send. */
void fw_job_start(struct fw_job *job, bool rewinds, uint32_t from);
/* Has the engine's next work include it; or with NULL, takes it from any queue. */
void fw_job_queue(struct fw_job *job, struct fw_jobs *queue);
/* Takes a write or a run of them. It ignores what is not next, which comes again after a rewind. */
void fw_job_take_blocks(struct fw_neighbour *sender, const struct fw_txn *writes);
/* Takes the answer to a read of a member's memory. False if that is a refusal. */
bool fw_job_take_read(struct fw_neighbour *child, const struct fw_txn *responses, uint32_t index);
/* Passes on all that it can. Returns whether every member below now has all of its result. */
bool fw_job_advance(struct fw_job *job);

/* job.c: its place in the tree, the messages that it sends, and its end. */

/* NULL unless the message's tree has an edge between this engine and `sender`. */
struct fw_job *fw_job_create(struct fw_engine *engine, const struct fw_message *params,
			     const struct fw_txn_header *header, uint32_t sender);
void fw_job_free(struct fw_job *job);

/* Sends its parameters, as a message of that kind. */
void fw_job_send(struct fw_job *job, struct fw_neighbour *to, enum fw_message_kind kind);
/* These tell the children, and may free it. `tell_parent` is false if the parent has ended it. */
void fw_job_end(struct fw_job *job, enum fw_outcome outcome, uint16_t failed_id, bool tell_parent);
void fw_job_end_by_message(struct fw_job *job, const struct fw_message *message, bool tell_parent);
/* Passes on a RESULT that is its own, or has come from a neighbour. It may free it. */
void fw_job_tear_down(struct fw_job *job, const struct fw_message *result, bool from_parent);

/* job_links.c: its links. All but the first two of these may free it. */

/* Of the parallel links to a neighbour, the least loaded of those in the best condition. */
uint16_t fw_job_best_port(const struct fw_neighbour *neighbour);
void fw_job_note_joined(struct fw_job *job, struct fw_neighbour *child);
/* Asks those who have not come to join, if it is to. False if a link is lacking for now. */
bool fw_job_solicit(struct fw_job *job);
/* False if a link that it relies on has changed, and so it has given up. */
bool fw_job_check_links(struct fw_job *job);
/* Gives this attempt up, for want of that neighbour; or with NULL, of none. */
void fw_job_lose(struct fw_job *job, const struct fw_neighbour *lacking);

/* job_join.c: how its children join, and its deadlines. Any of these may free it. */

void fw_job_join(struct fw_job *job, struct fw_neighbour *child, const struct fw_message *message);
/* A multicast's target has answered its invitation. */
void fw_job_take_target(struct fw_job *job, struct fw_neighbour *child, bool has_accepted);
/* Goes on, if it is gathering and every child has joined. */
void fw_job_gather(struct fw_job *job);
/* Takes a GRANT. */
void fw_job_take_grant(struct fw_neighbour *sender, const struct fw_message *grant);
/* Takes a child's LEAVE. */
void fw_job_take_leave(struct fw_neighbour *child, struct fw_message *leave);
/* Acts on its deadline if that has passed, and otherwise has the engine look again then. */
void fw_job_check_time(struct fw_job *job);

/* receive.c */

struct fw_circuit_ops fw_engine_circuit_ops(const struct fw_engine_host *host);
