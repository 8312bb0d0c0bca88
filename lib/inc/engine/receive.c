/* SPDX-License-Identifier: Apache-2.0 */
/* Checks what arrives, trusting none of it, and takes it to its job, on the engine's worker. */
#include "inc/engine/job.h"

/* A transaction has to do only with the jobs of its ID's vpod, whose key has opened it. */
static bool
is_of_vpod(const struct fw_pod *pod, const struct fw_txn *txn, uint16_t id)
{
	return txn->header.src == id || fw_pod_may_talk(pod, txn->header.src, id);
}

static struct fw_job *
find_job(const struct fw_engine *engine, const struct fw_txn *request, uint64_t key)
{
	for (uint32_t index = 0; index < engine->job_limit; index++) {
		struct fw_job *job = engine->jobs[index];

		if (job != NULL && job->params.key == key &&
		    is_of_vpod(engine->node->pod, request, job->trunk_id))
			return job;
	}
	return NULL;
}

static uint32_t
sender_of(const struct fw_engine *engine, const struct fw_txn *txn)
{
	return fw_pod_neighbour(engine->node->pod, engine->node->index, txn->credit.port);
}

static struct fw_neighbour *
find_child(const struct fw_job *job, uint32_t node)
{
	for (uint32_t index = 0; job != NULL && index < job->child_count; index++) {
		if (job->children[index].node == node)
			return &job->children[index];
	}
	return NULL;
}

static struct fw_neighbour *
find_neighbour(struct fw_job *job, uint32_t node)
{
	return job != NULL && job->parent.node == node ? &job->parent : find_child(job, node);
}

static bool
params_are_valid(const struct fw_message *params)
{
	const struct fw_signature *signature = &params->signature;
	const uint32_t ranks = fw_id_set_count(&params->members);
	const bool has_root = signature->type == FW_REDUCE || signature->type == FW_BROADCAST ||
			      fw_collective_is_primitive(signature->type);

	if (ranks == 0 || params->window == 0 || signature->type == FW_ALL_TO_ALL ||
	    fw_signature_fault(signature, ranks, params->address) != NULL ||
	    (has_root && (signature->root >= FW_MAX_ACCELERATORS ||
			  !fw_id_set_has(&params->members, signature->root))))
		return false;
	return params->bytes % fw_dtype_size(signature->dtype) == 0 &&
	       params->bytes <= fw_signature_part_bytes(signature) &&
	       fw_message_first_byte(params) <= fw_signature_part_bytes(signature) - params->bytes;
}

/* A member's own check of its group is not the switch's. */
static bool
stays_within_a_vpod(const struct fw_pod *pod, const struct fw_txn *request,
		    const struct fw_message *params)
{
	for (uint32_t id = 0;
	     pod->has_vpods && (id = fw_id_set_next(&params->members, id)) != FW_NONE; id++) {
		if (!is_of_vpod(pod, request, id))
			return false;
	}
	return !fw_collective_is_primitive(params->signature.type) ||
	       fw_pod_secure_vpod(pod, request->header.src) == NULL;
}

static enum fw_status
open_job(struct fw_engine *engine, const struct fw_txn *request, const struct fw_message *params,
	 struct fw_job **job)
{
	if (engine->job_limit == FW_MOST_JOBS && engine->jobs[FW_MOST_JOBS - 1] != NULL) {
		engine->counters.busy++;
		return FW_STATUS_BUSY;
	}
	*job = fw_job_create(engine, params, &request->header);
	return *job == NULL ? FW_STATUS_TARGET_ABORT : FW_STATUS_OK;
}

static enum fw_status
take_join(struct fw_engine *engine, const struct fw_txn *request, const struct fw_message *message)
{
	const uint32_t sender = sender_of(engine, request);
	struct fw_job *job = find_job(engine, request, message->key);
	struct fw_neighbour *child = find_child(job, sender);
	enum fw_status status;

	if (job != NULL && child == NULL)
		return FW_STATUS_TARGET_ABORT;
	/* The child has begun again, so this job is of an attempt that is past. */
	if (job != NULL && child->joined) {
		child->awaits_end = child->solicited = job->parent.joined = false;
		job->parent.solicited = true;
		fw_job_lose(job, NULL);
		job = NULL;
	}
	if (job == NULL) {
		status = open_job(engine, request, message, &job);
		if (status != FW_STATUS_OK)
			return status;
		child = find_child(job, sender);
		/* A primitive begins only on its caller's side, or a late JOIN would rerun it. */
		if (child == NULL ||
		    (fw_job_is_primitive(job) &&
		     job->child_of_position[job->root_position] != child - job->children)) {
			fw_job_free(job);
			return FW_STATUS_TARGET_ABORT;
		}
	}
	fw_job_bind(job, child, request->credit.port);
	fw_job_join(job, child, message);
	return FW_STATUS_OK;
}

/* An invitation comes down from the parent, and a join request from any engine of the tree. */
static bool
may_request(const struct fw_job *job, const struct fw_neighbour *sender, enum fw_message_kind kind)
{
	if (!fw_job_is_primitive(job))
		return kind == FW_MESSAGE_JOIN_REQUEST && sender != NULL && sender->is_engine;
	return kind == FW_MESSAGE_INVITE && sender == &job->parent && !sender->solicited &&
	       job->child_of_position[job->root_position] == FW_NO_CHILD;
}

static enum fw_status
take_join_request(struct fw_engine *engine, const struct fw_txn *request,
		  const struct fw_message *message)
{
	struct fw_job *job = find_job(engine, request, message->key);
	const bool is_new = job == NULL;
	const enum fw_status status =
		is_new ? open_job(engine, request, message, &job) : FW_STATUS_OK;
	struct fw_neighbour *sender = find_neighbour(job, sender_of(engine, request));

	if (status != FW_STATUS_OK)
		return status;
	if (!may_request(job, sender, message->kind)) {
		if (is_new)
			fw_job_free(job);
		return FW_STATUS_TARGET_ABORT;
	}
	if (!sender->joined && !sender->solicited)
		fw_job_bind(job, sender, request->credit.port);
	sender->solicited = true;
	job->params.flags |=
		FW_FLAG_SOLICIT | (message->flags & (FW_FLAG_LAST_RESORT | FW_FLAG_MOVABLE));
	job->params.link_wait = FW_MAX(job->params.link_wait, message->link_wait);
	fw_job_gather(job);
	return FW_STATUS_OK;
}

/* A message that may open a job. */
static enum fw_status
take_params(struct fw_engine *engine, const struct fw_txn *request, const struct fw_message *params)
{
	if (!params_are_valid(params))
		return FW_STATUS_TARGET_ABORT;
	if (!stays_within_a_vpod(engine->node->pod, request, params)) {
		engine->counters.engine_crossed_vpods++;
		return FW_STATUS_PROTECTION_VIOLATION;
	}
	if (fw_engine_is_congested(engine)) {
		engine->counters.busy++;
		return FW_STATUS_BUSY;
	}
	return params->kind == FW_MESSAGE_JOIN ? take_join(engine, request, params)
					       : take_join_request(engine, request, params);
}

/* A message that ends a job. False if it is not about one that its sender has a part in. */
static bool
take_ending(struct fw_engine *engine, const struct fw_txn *request, struct fw_message *message)
{
	struct fw_job *job = find_job(engine, request, message->key);
	struct fw_neighbour *sender = find_neighbour(job, sender_of(engine, request));

	if (sender == NULL)
		return false;
	if (message->kind == FW_MESSAGE_RESULT && job->state != FW_JOB_FAILED) {
		fw_job_tear_down(job, message, sender == &job->parent);
	} else if (message->kind == FW_MESSAGE_LEAVE && sender->awaits_end &&
		   sender->handle == message->handle) {
		sender->awaits_end = false;
		message->outcome = message->outcome == FW_DONE ? FW_CANCELLED : message->outcome;
		fw_job_end_by_message(job, message, true);
	} else if (message->kind == FW_MESSAGE_END && sender == &job->parent &&
		   job->handle == message->handle) {
		fw_job_end_by_message(job, message, false);
	} else {
		return false;
	}
	return true;
}

static enum fw_status
take_message(struct fw_engine *engine, const struct fw_txn *request)
{
	struct fw_message message;

	if (!fw_message_read(request, &message))
		return FW_STATUS_TARGET_ABORT;
	if (fw_message_has_members(message.kind))
		return take_params(engine, request, &message);
	engine->counters.engine_stale_messages += !take_ending(engine, request, &message);
	return FW_STATUS_OK;
}

bool
fw_engine_claims(const struct fw_pod *pod, enum fw_node_kind far,
		 const struct fw_txn_header *header)
{
	if (far == FW_NODE_EXTERNAL)
		return false;
	/* What an accelerator sends itself crosses no trunk, and in a secure vpod no link. */
	if (far == FW_NODE_SWITCH || fw_pod_secure_vpod(pod, header->src) != NULL)
		return true;
	return header->kind == FW_RESPONSE
		       ? header->tag >= FW_FIRST_ENGINE_TAG
		       : header->command == FW_INC_MESSAGE && header->address == FW_WINDOW_SPACE;
}

static void
take_data(struct fw_job *job, struct fw_pending pending, const struct fw_txn *response)
{
	const enum fw_outcome outcome = fw_job_take_response(job, pending, response);

	if (outcome == FW_DONE)
		fw_job_end(job, FW_DONE, 0, false);
	else if (outcome == FW_REFUSED)
		fw_job_end(job, FW_REFUSED, job->children[pending.child].id, true);
	else if (outcome == FW_LOST)
		fw_job_lose(job, NULL);
}

static void
take_response(struct fw_engine *engine, const struct fw_txn *response)
{
	const struct fw_pending pending = fw_engine_settle(engine, response);
	struct fw_job *job =
		pending.kind == FW_PENDING_FREE ? NULL : fw_engine_job(engine, pending.job);

	if (job == NULL)
		engine->counters.engine_stray_responses += pending.kind < FW_PENDING_MESSAGE;
	else if (pending.kind < FW_PENDING_MESSAGE)
		take_data(job, pending, response);
	else if (pending.kind == FW_PENDING_INVITATION)
		fw_job_take_target(job, &job->children[pending.child],
				   response->header.status == FW_STATUS_OK);
	else if (pending.kind == FW_PENDING_JOIN_REQUEST &&
		 response->header.status == FW_STATUS_BUSY && job->state == FW_JOB_GATHERING)
		fw_job_lose(job, NULL);
	else if (pending.kind == FW_PENDING_MESSAGE && response->header.status != FW_STATUS_OK)
		fw_job_end(job, response->header.status == FW_STATUS_BUSY ? FW_BUSY : FW_NO_SWITCH,
			   job->children[0].id, response->credit.port != job->parent.port);
}

void
fw_engine_take(struct fw_engine *engine, struct fw_txn *txn)
{
	enum fw_status status = FW_STATUS_TARGET_ABORT;

	/* Its link has started anew while it waited for this core, so its tag means nothing now. */
	if (txn->own_tag != fw_port_session(fw_engine_port_state(engine, txn->credit.port))) {
		engine->counters.engine_stale_messages++;
		engine->host->release(engine->host, txn);
		return;
	}
	if (fw_pod_secure_vpod(engine->node->pod, txn->header.src) != NULL &&
	    !fw_engine_open(engine, txn))
		return;
	if (txn->header.kind == FW_RESPONSE) {
		take_response(engine, txn);
		engine->host->release(engine->host, txn);
		return;
	}
	if (fw_is_window_access(&txn->header)) {
		struct fw_job *job =
			fw_engine_job(engine, fw_get_bits(txn->header.address, FW_WINDOW_HANDLE));

		if (job != NULL && job->parent.port == txn->credit.port &&
		    job->trunk_id == txn->header.src && !fw_engine_is_congested(engine))
			status = fw_job_take_request(job, txn);
		if (status == FW_STATUS_OK) {
			engine->host->release(engine->host, txn);
			return;
		}
		if (status == FW_STATUS_BUSY)
			fw_job_end(job, FW_BUSY, job->children[0].id, true);
		status = FW_STATUS_TARGET_ABORT;
		engine->counters.engine_refused_accesses++;
	} else {
		status = take_message(engine, txn);
		engine->counters.engine_bad_messages += status == FW_STATUS_TARGET_ABORT;
	}
	fw_txn_answer(txn, status);
	fw_engine_send(engine, txn, txn->credit.port);
}
