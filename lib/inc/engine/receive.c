/* SPDX-License-Identifier: Apache-2.0 */
/* Checks what arrives, trusting none of it, and takes it to its job, on the engine's worker. */
#include "inc/engine/job.h"

/* A transaction has to do only with the jobs of its ID's vpod, whose key has opened it. */
static bool
is_of_vpod(const struct fw_pod *pod, const struct fw_txn *txn, uint16_t id)
{
	return txn->header.src == id || fw_pod_may_talk(pod, txn->header.src, id);
}

static uint32_t
sender_of(const struct fw_engine *engine, const struct fw_txn *txn)
{
	return fw_pod_neighbour(engine->node->pod, engine->node->index, txn->credit.port);
}

static struct fw_neighbour *
neighbour_in(struct fw_job *job, uint32_t node, uint8_t detour)
{
	if (job->parent.node == node && job->parent.detour == detour)
		return &job->parent;
	FW_CHILD_FOREACH(child, job) {
		if (child->node == node && child->detour == detour)
			return child;
	}
	return NULL;
}

/* A message's sender, in the job that the message is for; or NULL. Detours give an engine several
 * jobs of one attempt. */
static struct fw_neighbour *
find_sender(const struct fw_engine *engine, const struct fw_txn *request,
	    const struct fw_message *message)
{
	struct fw_neighbour *sender;
	struct fw_job *job;

	LIST_FOREACH(job, &engine->tables->by_key[message->key % FW_MOST_JOBS], by_key) {
		if (job->params.key == message->key &&
		    is_of_vpod(engine->node->pod, request, job->trunk_id) &&
		    (sender = neighbour_in(job, sender_of(engine, request), message->detour)) !=
			    NULL)
			return sender;
	}
	return NULL;
}

static bool
params_are_valid(const struct fw_message *params)
{
	const struct fw_signature *signature = &params->signature;
	const uint32_t ranks = fw_id_set_count(&params->members);
	const bool has_root = signature->type == FW_REDUCE || signature->type == FW_BROADCAST ||
			      fw_collective_is_primitive(signature->type);

	return ranks > 0 && params->stripe < params->stripe_count &&
	       signature->type != FW_ALL_TO_ALL &&
	       fw_signature_fault(signature, ranks, params->address) == NULL &&
	       (!has_root || (signature->root < FW_MAX_ACCELERATORS &&
			      fw_id_set_has(&params->members, signature->root)));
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

/* Sets `sender` to its place in the new job. */
static enum fw_status
open_job(struct fw_engine *engine, const struct fw_txn *request, const struct fw_message *params,
	 struct fw_neighbour **sender)
{
	struct fw_job *job;

	if (engine->job_count == FW_MOST_JOBS) {
		engine->counters.busy++;
		return FW_STATUS_BUSY;
	}
	job = fw_job_create(engine, params, &request->header, sender_of(engine, request));
	if (job == NULL)
		return FW_STATUS_TARGET_ABORT;
	*sender = neighbour_in(job, sender_of(engine, request), params->detour);
	return FW_STATUS_OK;
}

static enum fw_status
take_join(struct fw_engine *engine, const struct fw_txn *request, const struct fw_message *message)
{
	struct fw_neighbour *child = find_sender(engine, request, message);
	struct fw_job *job = child == NULL ? NULL : child->job;
	enum fw_status status;

	if (job != NULL && child == &job->parent)
		return FW_STATUS_TARGET_ABORT;
	/* The child has begun again, so this job is of an attempt that is past. */
	if (job != NULL && child->joined) {
		child->awaits_end = child->solicited = job->parent.joined = false;
		fw_job_lose(job, NULL);
		job = NULL;
	}
	if (job == NULL) {
		status = open_job(engine, request, message, &child);
		if (status != FW_STATUS_OK)
			return status;
		job = child->job;
		/* A primitive begins only on its caller's side, or a late JOIN would rerun it. */
		if (child == &job->parent ||
		    (fw_job_is_primitive(job) &&
		     job->child_of_position[job->root_position] != child - job->children)) {
			fw_job_free(job);
			return FW_STATUS_TARGET_ABORT;
		}
	}
	fw_job_bind(child, request->credit.port);
	fw_job_join(job, child, message);
	return FW_STATUS_OK;
}

/* An invitation comes down from the parent, and a join request from any engine of the tree. */
static bool
may_request(const struct fw_job *job, const struct fw_neighbour *sender, enum fw_message_kind kind)
{
	if (!fw_job_is_primitive(job))
		return kind == FW_MESSAGE_JOIN_REQUEST && sender->is_engine;
	return kind == FW_MESSAGE_INVITE && sender == &job->parent && !sender->solicited &&
	       job->child_of_position[job->root_position] == FW_NO_CHILD;
}

static enum fw_status
take_join_request(struct fw_engine *engine, const struct fw_txn *request,
		  const struct fw_message *message)
{
	struct fw_neighbour *sender = find_sender(engine, request, message);
	const bool is_new = sender == NULL || sender->job->params.outcome == FW_BUSY;
	enum fw_status status = FW_STATUS_OK;
	struct fw_job *job;

	/* After "busy", only the members know whether they will come again. */
	if (is_new && sender != NULL)
		fw_job_free(sender->job);
	if (is_new)
		status = open_job(engine, request, message, &sender);
	if (status != FW_STATUS_OK)
		return status;
	job = sender->job;
	if (!may_request(job, sender, message->kind)) {
		if (is_new)
			fw_job_free(job);
		return FW_STATUS_TARGET_ABORT;
	}
	if (!sender->joined && !sender->solicited)
		fw_job_bind(sender, request->credit.port);
	/* The sender asks only once, and the job that was told of this failure may be gone. */
	if (job->state == FW_JOB_FAILED) {
		fw_job_send(job, sender, FW_MESSAGE_RESULT);
		return FW_STATUS_OK;
	}
	sender->solicited = true;
	job->params.flags |= FW_FLAG_SOLICIT;
	job->params.link_wait = FW_MAX(job->params.link_wait, message->link_wait);
	/* Some member's time is up. */
	if (message->waited == UINT8_MAX && job->state == FW_JOB_GATHERING) {
		job->params.timeout = FW_MIN(job->params.timeout, message->timeout);
		job->gather_until = FW_MIN(job->gather_until, engine->node->now);
		fw_engine_check_by(engine, job->gather_until);
	}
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

/* Any other message. False if it is not about a job that its sender has a part in. */
static bool
take_for_job(struct fw_engine *engine, const struct fw_txn *request, struct fw_message *message)
{
	struct fw_neighbour *sender = find_sender(engine, request, message);
	struct fw_job *job;

	if (sender == NULL)
		return false;
	job = sender->job;
	if (message->kind == FW_MESSAGE_GRANT && sender->is_engine && sender->joined &&
	    message->handle ==
		    (sender == &job->parent ? job->serial % FW_HANDLES : sender->handle)) {
		fw_job_take_grant(sender, message);
	} else if (message->kind == FW_MESSAGE_RESULT && job->state != FW_JOB_FAILED) {
		fw_job_tear_down(job, message, sender == &job->parent);
	} else if (message->kind == FW_MESSAGE_LEAVE && sender->awaits_end &&
		   sender->handle == message->handle) {
		message->outcome = message->outcome == FW_DONE ? FW_CANCELLED : message->outcome;
		fw_job_take_leave(sender, message);
	} else if (message->kind == FW_MESSAGE_END && sender == &job->parent &&
		   job->serial % FW_HANDLES == message->handle) {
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
	engine->counters.engine_stale_messages += !take_for_job(engine, request, &message);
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
	return header->kind == FW_RESPONSE ? header->tag >= FW_FIRST_ENGINE_TAG
					   : (header->address & FW_WINDOW_SPACE) != 0;
}

/* The neighbour whose stream a write belongs to, or NULL. */
static struct fw_neighbour *
find_writer(const struct fw_engine *engine, const struct fw_circuit *circuit, uint64_t address)
{
	const uint32_t handle = fw_get_bits(address, FW_WINDOW_HANDLE);
	struct fw_neighbour *child;
	struct fw_job *job;

	if (!(address & FW_SENDERS_HANDLE)) {
		job = fw_engine_job(engine, handle);
		return job != NULL && job->state == FW_JOB_RUNNING && job->parent.circuit == circuit
			       ? &job->parent
			       : NULL;
	}
	LIST_FOREACH(child, &engine->tables->by_window[fw_window_place(circuit->port, handle)],
		     by_window) {
		if (child->circuit == circuit && child->handle == handle &&
		    child->epoch == circuit->epoch)
			return child;
	}
	return NULL;
}

static struct fw_engine *
engine_of(const struct fw_circuit *circuit)
{
	return FW_CONTAINER(circuit->owner, struct fw_engine, owner);
}

static enum fw_status
serve(struct fw_circuit *circuit, const struct fw_txn *request)
{
	struct fw_engine *engine = engine_of(circuit);
	struct fw_neighbour *writer;
	enum fw_status status;

	if (!fw_is_window_write(&request->header)) {
		status = take_message(engine, request);
		engine->counters.engine_bad_messages += status == FW_STATUS_TARGET_ABORT;
		return status;
	}
	writer = find_writer(engine, circuit, request->header.address);
	if (writer == NULL) {
		engine->counters.engine_refused_accesses += fw_txn_count(request);
		return FW_STATUS_TARGET_ABORT;
	}
	fw_job_take_blocks(writer, request);
	return FW_STATUS_OK;
}

static void
take_data_answers(struct fw_neighbour *child, enum fw_pending_kind pending,
		  const struct fw_txn *responses, uint32_t index, uint32_t count)
{
	const uint8_t status = responses->header.status;
	struct fw_job *job = child->job;

	if (job->state != FW_JOB_RUNNING)
		return;
	for (uint32_t end = index + count; pending == FW_PENDING_READ && index < end; index++) {
		if (!fw_job_take_read(child, responses, index)) {
			fw_job_end(job, FW_REFUSED, child->id, true);
			return;
		}
	}
	if (fw_likely(status == FW_STATUS_OK) || (!child->awaits_end && !child->is_invited)) {
		/* A member that has left was let off the answers that it owed by then. */
		count = pending == FW_PENDING_WRITE ? FW_MIN(count, child->unanswered) : 0;
		child->unanswered -= count;
		job->unanswered -= count;
		job->active_at = job->engine->node->now;
		if (pending == FW_PENDING_READ || job->unanswered == 0)
			fw_job_queue(job, &job->engine->ready);
	} else if (child->is_invited && status == FW_STATUS_TARGET_ABORT) {
		fw_job_lose(job, NULL);
	} else if (child->is_invited) {
		fw_job_end(job, FW_REFUSED, child->id, true);
	}
	/* Any other member that refuses has given up. It says why in a message, or else times out.
	 */
}

static void
complete(struct fw_circuit *circuit, uint64_t cookie, const struct fw_txn *responses,
	 uint32_t index, uint32_t count)
{
	const enum fw_pending_kind pending = fw_get_bits(cookie, FW_COOKIE_PENDING);
	const uint32_t serial = fw_get_bits(cookie, FW_COOKIE_SERIAL);
	const uint32_t child = fw_get_bits(cookie, FW_COOKIE_CHILD);
	const uint8_t status = responses->header.status;
	struct fw_engine *engine = engine_of(circuit);
	struct fw_job *job = fw_engine_job(engine, serial);

	engine->has_new_room = true;
	if (pending == FW_PENDING_NOTHING || job == NULL || job->serial != serial)
		return;
	if (pending < FW_PENDING_MESSAGE)
		take_data_answers(&job->children[child], pending, responses, index, count);
	else if (pending == FW_PENDING_INVITATION)
		fw_job_take_target(job, &job->children[child], status == FW_STATUS_OK);
	else if (pending == FW_PENDING_JOIN_REQUEST && status == FW_STATUS_BUSY &&
		 job->state == FW_JOB_GATHERING)
		fw_job_lose(job, NULL);
	else if (pending == FW_PENDING_MESSAGE && status != FW_STATUS_OK)
		fw_job_end(job, status == FW_STATUS_BUSY ? FW_BUSY : FW_NO_SWITCH,
			   job->children[0].id, child != FW_NO_CHILD);
}

static void
send(struct fw_circuit *circuit, struct fw_txn *txn)
{
	txn->own_tag = fw_stamp_of(circuit->session, circuit->tunnel_resets);
	engine_of(circuit)->host->send(circuit, txn);
}

struct fw_circuit_ops
fw_engine_circuit_ops(const struct fw_engine_host *host)
{
	return (struct fw_circuit_ops){send, host->release, host->split, serve, complete, NULL};
}

void
fw_engine_take(struct fw_engine *engine, struct fw_txn *txn)
{
	struct fw_circuit *circuit = fw_engine_circuit(engine, txn->credit.port, txn->header.src);

	circuit->heard_at = engine->node->now;
	/* If its link or tunnel has started anew while it waited, its tag means nothing now. */
	if (fw_likely(txn->own_tag == fw_stamp_of(circuit->session, circuit->tunnel_resets))) {
		fw_circuit_receive(circuit, txn);
	} else {
		engine->counters.engine_stale_messages++;
		engine->host->release(circuit, txn);
	}
}
