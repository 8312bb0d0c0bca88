/* SPDX-License-Identifier: Apache-2.0 */
#include "fabric/mirrors.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/files.h"
#include "trace/encoder.h"

struct file {
	struct file *next;
	char *path;
	pthread_mutex_t lock;
	struct fw_capture_writer *writer;
	struct fw_encoder *encoder;
	fw_time origin, latest;
};

struct tap {
	struct fw_mirror mirror;
	struct tap *next;
	struct file *file;
	const struct fw_pod *pod;
	uint64_t sample;
	atomic_uint_fast64_t seen;
};

struct fw_mirrors {
	struct file *files;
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
	pthread_mutex_lock(&file->lock);
	file->latest = FW_MAX(file->latest, now);
	fw_encoder_add(file->encoder, txn, file->origin + file->latest);
	pthread_mutex_unlock(&file->lock);
}

/* Takes `path` over. */
static struct file *
file_at(struct fw_mirrors *mirrors, const struct fw_pod *pod, char *path, fw_time origin,
	struct fw_error *error)
{
	struct fw_capture_writer *writer = NULL;
	struct file *file = mirrors->files;

	while (file != NULL && !fw_same_file(file->path, path))
		file = file->next;
	if (file != NULL || (writer = fw_capture_writer_open_ethernet(path, error)) == NULL) {
		free(path);
		return file;
	}
	file = fw_calloc(1, sizeof(*file));
	*file = (struct file){
		.next = mirrors->files,
		.path = path,
		.writer = writer,
		.encoder = fw_encoder_create(writer, FW_DEFAULT_MTU),
		.origin = origin,
	};
	for (uint32_t link = 0; link < pod->link_count; link++)
		if (pod->links[link].secure)
			fw_encoder_make_secure(file->encoder);
	pthread_mutex_init(&file->lock, NULL);
	mirrors->files = file;
	return file;
}

static int
tap_switch(struct fw_mirrors *mirrors, const struct fw_pod *pod, struct fw_switch *sw,
	   fw_time origin, struct fw_error *error)
{
	const struct fw_pipeline *pipeline = sw->config->pipeline;

	for (uint32_t index = 0; index < pipeline->stage_count; index++) {
		const struct fw_pod_stage *stage = &pipeline->stages[index];
		struct file *file;
		struct tap *tap;

		if (stage->kind != FW_STAGE_MIRROR)
			continue;
		fw_limit_raise(RLIMIT_NOFILE);
		file = file_at(mirrors, pod, fw_mirror_path(sw->config, stage), origin, error);
		if (file == NULL)
			return fw_fail_within(error, "the mirror of %s", sw->config->name);
		tap = fw_calloc(1, sizeof(*tap));
		*tap = (struct tap){{see}, mirrors->taps, file, pod, stage->sample, 0};
		mirrors->taps = tap;
		sw->mirrors[index] = &tap->mirror;
	}
	return 0;
}

struct fw_mirrors *
fw_mirrors_open(const struct fw_pod *pod, struct fw_switch *const *switches, fw_time origin,
		struct fw_error *error)
{
	struct fw_mirrors *mirrors = fw_calloc(1, sizeof(*mirrors));
	struct fw_error ignored;

	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (switches[node] != NULL &&
		    tap_switch(mirrors, pod, switches[node], origin, error) < 0) {
			fw_mirrors_close(mirrors, &ignored);
			return NULL;
		}
	}
	return mirrors;
}

int
fw_mirrors_close(struct fw_mirrors *mirrors, struct fw_error *error)
{
	int result = 0;

	if (mirrors == NULL)
		return 0;
	for (struct tap *tap = mirrors->taps, *next; tap != NULL; tap = next) {
		next = tap->next;
		free(tap);
	}
	for (struct file *file = mirrors->files, *next; file != NULL; file = next) {
		next = file->next;
		fw_encoder_finish(file->encoder);
		result |= fw_capture_writer_close(file->writer, error);
		pthread_mutex_destroy(&file->lock);
		free(file->path);
		free(file);
	}
	free(mirrors);
	return result;
}
