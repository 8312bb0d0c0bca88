/* SPDX-License-Identifier: Apache-2.0 */
/* Encodes what mirror stages see as flits, on the switch's workers. A writer thread writes them. */
#include "runtime/mirrors.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "decode/encoder.h"
#include "files/paths.h"

struct file {
	struct fw_capture_writer *writer;
	char *path;
	uint32_t taps;
	fw_time origin;
	pthread_mutex_t lock; /* of all below, which several workers use */
	struct fw_encoder *encoder;
	fw_time latest;
};

struct tap {
	struct fw_mirror mirror;
	struct tap *next;
	struct file *file;
	uint32_t node, stage;
	const struct fw_pod *pod; /* that its switch runs in */
	uint64_t sample;
	atomic_uint_fast64_t seen;
};

struct fw_mirrors {
	struct tap *taps;
};

static void
see(struct fw_mirror *mirror, const struct fw_txn *txn, fw_time now)
{
	struct tap *tap = FW_CONTAINER(mirror, struct tap, mirror);
	struct file *file = tap->file;
	/* Without the hellos, not even the key would open the rest. */
	const bool is_handshake =
		fw_pod_secure_vpod(tap->pod, txn->header.dst) != NULL && !fw_txn_is_sealed(txn);

	if (!is_handshake &&
	    atomic_fetch_add_explicit(&tap->seen, 1, memory_order_relaxed) % tap->sample != 0)
		return;
	if (fw_writer_has_ended(file->writer->file))
		return;
	pthread_mutex_lock(&file->lock);
	/* Each worker reads its clock once in a poll, so one may be a little behind another. */
	file->latest = FW_MAX(file->latest, now);
	fw_encoder_add(file->encoder, txn, file->origin + file->latest);
	pthread_mutex_unlock(&file->lock);
}

static struct file *
find_file(const struct fw_mirrors *mirrors, const char *path)
{
	for (const struct tap *tap = mirrors->taps; tap != NULL; tap = tap->next) {
		if (fw_same_file(tap->file->path, path))
			return tap->file;
	}
	return NULL;
}

static struct file *
open_file(const struct fw_runtime *runtime, const struct fw_pod *pod, const char *path,
	  struct fw_error *error)
{
	struct fw_capture_writer *writer;
	struct stat status;
	struct file *file;

	/* Its reader could hold up the reload, and then the switch. */
	if (runtime->mirrors != NULL && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
		fw_fail(error, "%s is a pipe, which only a restart can add", path);
		return NULL;
	}
	fw_limit_raise(RLIMIT_NOFILE);
	writer = fw_capture_writer_open_ethernet(path, error);
	if (writer == NULL)
		return NULL;
	file = fw_calloc(1, sizeof(*file));
	file->writer = writer;
	file->path = fw_format("%s", path);
	file->origin = runtime->options.capture_origin;
	pthread_mutex_init(&file->lock, NULL);
	file->encoder = fw_encoder_create(writer, FW_DEFAULT_MTU);
	for (uint32_t link = 0; link < pod->link_count; link++)
		if (pod->links[link].secure)
			fw_encoder_make_secure(file->encoder);
	return file;
}

static int
tap_switch(struct fw_mirrors *mirrors, const struct fw_runtime *runtime, const struct fw_pod *pod,
	   uint32_t node, struct fw_error *error)
{
	const struct fw_pod_node *config = &pod->nodes[node];

	for (uint32_t index = 0; index < config->pipeline->stage_count; index++) {
		const struct fw_pod_stage *stage = &config->pipeline->stages[index];
		struct file *file;
		struct tap *tap;
		char *path;

		if (stage->kind != FW_STAGE_MIRROR)
			continue;
		path = fw_mirror_path(config, stage);
		file = find_file(mirrors, path);
		if (file == NULL && runtime->mirrors != NULL)
			file = find_file(runtime->mirrors, path);
		if (file == NULL)
			file = open_file(runtime, pod, path, error);
		free(path);
		if (file == NULL)
			return fw_fail_within(error, "the mirror of %s", config->name);
		file->taps++;
		tap = fw_calloc(1, sizeof(*tap));
		*tap = (struct tap){{see}, mirrors->taps, file,		 node,
				    index, NULL,	  stage->sample, 0};
		mirrors->taps = tap;
	}
	return 0;
}

struct fw_mirrors *
fw_mirrors_open(const struct fw_runtime *runtime, const struct fw_pod *pod, struct fw_error *error)
{
	struct fw_mirrors *mirrors = fw_calloc(1, sizeof(*mirrors));
	struct fw_error ignored;

	for (uint32_t node = pod->accelerator_count; node < pod->node_count; node++) {
		if (runtime->contexts_of[node] != NULL &&
		    tap_switch(mirrors, runtime, pod, node, error) < 0) {
			fw_mirrors_close(mirrors, &ignored);
			return NULL;
		}
	}
	return mirrors;
}

/* The sinks of stages that are no longer mirrors stay, unused. */
void
fw_mirrors_install(const struct fw_runtime *runtime)
{
	for (struct tap *tap = runtime->mirrors->taps; tap != NULL; tap = tap->next) {
		tap->pod = runtime->pod;
		runtime->instances.newest[tap->node].sw->mirrors[tap->stage] = &tap->mirror;
	}
}

int
fw_mirrors_watch(const struct fw_mirrors *mirrors, struct fw_error *error)
{
	for (const struct tap *tap = mirrors->taps; tap != NULL; tap = tap->next) {
		if (fw_writer_watch(tap->file->writer->file, error) < 0)
			return -1;
	}
	return 0;
}

static int
release_file(struct file *file, struct fw_error *error)
{
	int result;

	if (--file->taps > 0)
		return 0;
	fw_encoder_finish(file->encoder);
	result = fw_capture_writer_close(file->writer, error);
	pthread_mutex_destroy(&file->lock);
	free(file->path);
	free(file);
	return result;
}

int
fw_mirrors_close(struct fw_mirrors *mirrors, struct fw_error *error)
{
	int result = 0;

	if (mirrors == NULL)
		return 0;
	for (struct tap *tap = mirrors->taps, *next; tap != NULL; tap = next) {
		next = tap->next;
		result |= release_file(tap->file, error);
		free(tap);
	}
	free(mirrors);
	return result;
}
