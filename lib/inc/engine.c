/* SPDX-License-Identifier: Apache-2.0 */
/* What arrives at an engine, checked and taken to its job. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/job.h"

bool
fw_engine_claims(const struct fw_pod *pod, enum fw_node_kind far,
		 const struct fw_txn_header *header)
{
	if (far == FW_NODE_EXTERNAL)
		return false;
	/* What an accelerator sends to itself never crosses a trunk, or in a secure vpod any link.
	 */
	if (far == FW_NODE_SWITCH || fw_pod_secure_vpod(pod, header->src) != NULL)
		return true;
	return header->kind == FW_RESPONSE
		       ? header->tag >= FW_FIRST_ENGINE_TAG
		       : header->command == FW_INC_MESSAGE && header->address == FW_WINDOW_SPACE;
}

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

		if (job != NULL && job->terms.key == key &&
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
terms_are_sound(const struct fw_message *terms)
{
	const struct fw_signature *signature = &terms->signature;
	const uint32_t ranks = fw_id_set_count(&terms->members);
	const bool has_root = signature->type == FW_REDUCE || signature->type == FW_BROADCAST ||
			      fw_collective_is_primitive(signature->type);

	if (ranks == 0 || terms->window == 0 || signature->type == FW_ALL_TO_ALL ||
	    fw_signature_fault(signature, ranks, terms->address) != NULL ||
	    (has_root && (signature->root >= FW_MAX_ACCELERATORS ||
			  !fw_id_set_has(&terms->members, signature->root))))
		return false;
	return terms->bytes % fw_dtype_size(signature->dtype) == 0 &&
	       terms->bytes <= fw_signature_part_bytes(signature) &&
	       fw_message_first_byte(terms) <= fw_signature_part_bytes(signature) - terms->bytes;
}

/* A member's own check of its group is not the switch's. */
static bool
stays_within_a_vpod(const struct fw_pod *pod, const struct fw_txn *request,
		    const struct fw_message *terms)
{
	for (uint32_t id = 0;
	     pod->vpod_count > 0 && (id = fw_id_set_next(&terms->members, id)) != FW_NONE; id++) {
		if (!is_of_vpod(pod, request, id))
			return false;
	}
	return !fw_collective_is_primitive(terms->signature.type) ||
	       fw_pod_secure_vpod(pod, request->header.src) == NULL;
}

static enum fw_status
open_job(struct fw_engine *engine, const struct fw_txn *request, const struct fw_message *terms,
	 struct fw_job **job)
{
	if (engine->job_limit == FW_MOST_JOBS && engine->jobs[FW_MOST_JOBS - 1] != NULL) {
		engine->counters.busy++;
		return FW_STATUS_BUSY;
	}
	*job = fw_job_create(engine, terms, &request->header);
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
	if (child != NULL && child->joined) {
		child->listens = child->summoned = job->parent.joined = false;
		job->parent.summoned = true;
		if (job->state == FW_JOB_FAILED)
			fw_job_free(job);
		else
			fw_job_lose(job, NULL);
		job = NULL;
	}
	if (job == NULL) {
		status = open_job(engine, request, message, &job);
		if (status != FW_STATUS_OK)
			return status;
		child = find_child(job, sender);
		/* A primitive begins only on its caller's side, or a late JOIN would run it again.
		 */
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

/* An invitation comes down from the parent, and a summons from any engine of the tree. */
static bool
may_call(const struct fw_job *job, const struct fw_neighbour *caller, enum fw_message_kind kind)
{
	if (!fw_job_is_primitive(job))
		return kind == FW_MESSAGE_SUMMONS && caller != NULL && caller->is_engine;
	return kind == FW_MESSAGE_INVITE && caller == &job->parent && !caller->summoned &&
	       job->child_of_position[job->root_position] == FW_NO_CHILD;
}

static enum fw_status
take_summons(struct fw_engine *engine, const struct fw_txn *request,
	     const struct fw_message *message)
{
	struct fw_job *job = find_job(engine, request, message->key);
	const bool is_new = job == NULL;
	const enum fw_status status =
		is_new ? open_job(engine, request, message, &job) : FW_STATUS_OK;
	struct fw_neighbour *caller = find_neighbour(job, sender_of(engine, request));

	if (status != FW_STATUS_OK)
		return status;
	if (!may_call(job, caller, message->kind)) {
		if (is_new)
			fw_job_free(job);
		return FW_STATUS_TARGET_ABORT;
	}
	if (!caller->joined && !caller->summoned)
		fw_job_bind(job, caller, request->credit.port);
	caller->summoned = true;
	job->terms.flags |= FW_FLAG_SUMMON | (message->flags & FW_FLAG_LAST_RESORT);
	job->terms.patience = FW_MAX(job->terms.patience, message->patience);
	fw_job_gather(job);
	return FW_STATUS_OK;
}

/* A message that may open a job. */
static enum fw_status
take_terms(struct fw_engine *engine, const struct fw_txn *request, const struct fw_message *terms)
{
	if (!terms_are_sound(terms))
		return FW_STATUS_TARGET_ABORT;
	if (!stays_within_a_vpod(engine->node->pod, request, terms)) {
		engine->counters.engine_crossed_vpods++;
		return FW_STATUS_PROTECTION_VIOLATION;
	}
	if (fw_engine_is_congested(engine)) {
		engine->counters.busy++;
		return FW_STATUS_BUSY;
	}
	return terms->kind == FW_MESSAGE_JOIN ? take_join(engine, request, terms)
					      : take_summons(engine, request, terms);
}

/* A message that ends a job. False if it is not about one that its sender has a part in. */
static bool
take_ending(struct fw_engine *engine, const struct fw_txn *request, struct fw_message *message)
{
	struct fw_job *job = find_job(engine, request, message->key);
	struct fw_neighbour *sender = find_neighbour(job, sender_of(engine, request));

	if (sender == NULL)
		return false;
	if (message->kind == FW_MESSAGE_VERDICT && job->state != FW_JOB_FAILED) {
		fw_job_dissolve(job, message, sender == &job->parent);
	} else if (message->kind == FW_MESSAGE_LEAVE && sender->listens &&
		   sender->handle == message->handle) {
		sender->listens = false;
		message->outcome = message->outcome == FW_DONE ? FW_CANCELLED : message->outcome;
		fw_job_end_as_told(job, message, true);
	} else if (message->kind == FW_MESSAGE_END && sender == &job->parent &&
		   job->handle == message->handle) {
		fw_job_end_as_told(job, message, false);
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
		return take_terms(engine, request, &message);
	engine->counters.engine_stale_messages += !take_ending(engine, request, &message);
	return FW_STATUS_OK;
}

static void
take_response(struct fw_engine *engine, const struct fw_txn *response)
{
	const struct fw_errand errand = fw_engine_settle(engine, response);
	struct fw_job *job =
		errand.kind == FW_ERRAND_FREE ? NULL : fw_engine_job(engine, errand.job);

	if (job == NULL)
		engine->counters.engine_stray_responses += errand.kind < FW_ERRAND_MESSAGE;
	else if (errand.kind < FW_ERRAND_MESSAGE)
		fw_job_take_response(job, errand, response);
	else if (errand.kind == FW_ERRAND_SUMMONS && response->header.status == FW_STATUS_BUSY &&
		 job->state == FW_JOB_GATHERING)
		fw_job_lose(job, NULL);
	else if (errand.kind == FW_ERRAND_MESSAGE && response->header.status != FW_STATUS_OK)
		fw_job_end(job, response->header.status == FW_STATUS_BUSY ? FW_BUSY : FW_NO_SWITCH,
			   job->children[0].id, response->credit.port != job->parent.port);
}

void
fw_engine_take(struct fw_engine *engine, struct fw_txn *txn)
{
	enum fw_status status = FW_STATUS_TARGET_ABORT;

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
		    job->trunk_id == txn->header.src && !fw_engine_is_congested(engine) &&
		    fw_job_take_request(job, txn)) {
			engine->host->release(engine->host, txn);
			return;
		}
		engine->counters.engine_refused_accesses++;
	} else {
		status = take_message(engine, txn);
		engine->counters.engine_bad_messages += status == FW_STATUS_TARGET_ABORT;
	}
	fw_txn_answer(txn, status);
	fw_engine_send(engine, txn, txn->credit.port);
}

static void
check_links(struct fw_engine *engine)
{
	for (uint32_t index = 0; index < engine->job_limit; index++) {
		if (engine->jobs[index] != NULL && fw_job_check_links(engine->jobs[index]))
			fw_job_gather(engine->jobs[index]);
	}
}

static void
check_times(struct fw_engine *engine)
{
	engine->check_at = FW_NEVER;
	for (uint32_t index = 0; index < engine->job_limit; index++) {
		if (engine->jobs[index] != NULL)
			fw_job_check_time(engine->jobs[index]);
	}
}

fw_time
fw_engine_poll(struct fw_engine *engine, bool links_changed)
{
	const fw_time now = engine->node->now;

	engine->links_changed |= links_changed;
	for (;;) {
		if (engine->links_changed) {
			engine->links_changed = false;
			check_links(engine);
		} else if (engine->tunnels_due <= now) {
			fw_engine_poll_tunnels(engine);
		} else if (engine->check_at <= now) {
			check_times(engine);
		} else {
			return FW_MIN(engine->check_at, engine->tunnels_due);
		}
	}
}

struct fw_engine *
fw_engine_create(struct fw_node *node, fw_port_state *ports, struct fw_engine_host *host,
		 struct fw_error *error)
{
	const struct fw_engine_limits *limits = &node->config->pipeline->engine;
	const uint32_t port_count = node->config->links.count;
	uint8_t *memory =
		fw_reserve(limits->memory + FW_MOST_JOBS * sizeof(struct fw_job *), error);
	struct fw_engine *engine;

	if (memory == NULL)
		return NULL;
	engine = fw_calloc(1, sizeof(*engine));
	*engine = (struct fw_engine){
		.node = node,
		.host = host,
		.port_states = ports,
		.limits = *limits,
		.child_at_port = fw_calloc(port_count, sizeof(*engine->child_at_port)),
		.id_at_port = fw_calloc(port_count, sizeof(*engine->id_at_port)),
		.ports = fw_calloc(port_count, sizeof(*engine->ports)),
		.jobs = (struct fw_job **)memory,
		.check_at = FW_NEVER,
		.memory = memory + FW_MOST_JOBS * sizeof(struct fw_job *),
		.operands = fw_calloc(port_count, sizeof(*engine->operands)),
	};
	memset(engine->child_at_port, 0xff, port_count * sizeof(*engine->child_at_port));
	for (uint32_t port = 0; port < port_count; port++) {
		const struct fw_pod_node *far =
			&node->pod->nodes[fw_pod_neighbour(node->pod, node->index, port)];

		engine->id_at_port[port] = far->kind == FW_NODE_SWITCH ? FW_TRUNK : far->id;
	}
	fw_tree_init(&engine->tree, node->pod);
	fw_engine_init_keys(engine);
	return engine;
}

void
fw_engine_destroy(struct fw_engine *engine)
{
	if (engine == NULL)
		return;
	while (engine->job_limit > 0) {
		/* Its links may be gone, so nobody is answered. */
		engine->jobs[engine->job_limit - 1]->parent.port = FW_NO_PORT;
		fw_job_free(engine->jobs[engine->job_limit - 1]);
	}
	fw_engine_free_keys(engine);
	fw_engine_free_ports(engine);
	fw_tree_free(&engine->tree);
	fw_unreserve(engine->jobs, engine->limits.memory + FW_MOST_JOBS * sizeof(struct fw_job *));
	free(engine->child_at_port);
	free(engine->id_at_port);
	free(engine->ports);
	free(engine->operands);
	free(engine);
}

bool
fw_engine_list(const struct fw_engine *engine, uint32_t *cursor, struct fw_engine_entry *entry)
{
	static const char *const states[] = {"gathering", "joined", "running", "leaving", "failed"};
	const struct fw_job *job = NULL;

	while (job == NULL && *cursor < engine->job_limit)
		job = engine->jobs[(*cursor)++];
	if (job == NULL)
		return false;
	*entry = (struct fw_engine_entry){
		.group = fw_job_is_primitive(job) ? 0 : job->terms.group,
		.number = job->terms.number,
		.members = &job->terms.members,
		.type = job->terms.signature.type,
		.dtype = job->terms.signature.dtype,
		.state = states[job->state],
		.top = engine->node->pod->accelerator_count + job->terms.top,
		.children = job->child_count,
		.joined = job->joined_count,
		.bytes = job->terms.bytes,
		.buffer_bytes = job->slots == NULL ? 0 : fw_job_buffer_bytes(job),
		.idle_for = engine->node->now - job->active_at,
	};
	return true;
}

const struct fw_engine_counters *
fw_engine_counters(const struct fw_engine *engine)
{
	return &engine->counters;
}
