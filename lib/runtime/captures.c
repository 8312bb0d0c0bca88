/* SPDX-License-Identifier: Apache-2.0 */
/* Opens and closes a run's captures and mirrors, on the control thread. */
#include "runtime/captures.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "files/capture_writer.h"
#include "files/output_file.h"
#include "files/paths.h"
#include "runtime/mirrors.h"

static int
capture_link(struct fw_runtime *runtime, uint32_t link, struct fw_error *error)
{
	const struct fw_runtime_options *options = &runtime->options;
	struct fw_end *end = runtime->ends[link][runtime->ends[link][0] == NULL];
	struct fw_writer *file = NULL;
	int descriptor;
	char *path;

	if (end == NULL || (options->captured != NULL && !options->captured[link]))
		return 0;
	path = fw_format("%s/%s.pcap", options->capture_directory, end->config->file_stem);
	/* Each end sees both directions, so one of two processes can write for both. */
	descriptor = end->peer != NULL ? fw_open_output(path, error)
				       : fw_open_shared_output(path, end->side, error);
	if (descriptor >= 0)
		file = fw_writer_start(descriptor, path, 0, error);
	free(path);
	if (file == NULL)
		return descriptor == FW_WRITTEN_BY_PEER ? 0 : -1;
	runtime->captures[link] = (struct fw_link_capture){.writer = fw_capture_writer_create(file),
							   .origin = options->capture_origin};
	end->capture = &runtime->captures[link];
	if (end->peer != NULL)
		end->peer->capture = end->capture;
	return 0;
}

int
fw_captures_open(struct fw_runtime *runtime, struct fw_error *error)
{
	const struct fw_runtime_options *options = &runtime->options;

	runtime->captures = fw_calloc(runtime->pod->link_count, sizeof(*runtime->captures));
	runtime->mirrors = fw_mirrors_open(runtime, runtime->pod, error);
	if (runtime->mirrors == NULL)
		return -1;
	fw_mirrors_install(runtime);
	if (options->capture_directory == NULL)
		return 0;
	fw_limit_raise(RLIMIT_NOFILE);
	if (fw_make_folders(options->capture_directory, error) < 0)
		return -1;
	for (uint32_t link = 0; link < runtime->pod->link_count; link++) {
		if (capture_link(runtime, link, error) < 0)
			return -1;
	}
	return 0;
}

int
fw_captures_close(struct fw_runtime *runtime, struct fw_error *error)
{
	int result = fw_mirrors_close(runtime->mirrors, error);

	for (uint32_t link = 0; link < runtime->pod->link_count && runtime->captures != NULL;
	     link++)
		result |= fw_capture_writer_close(runtime->captures[link].writer, error);
	free(runtime->captures);
	runtime->captures = NULL;
	runtime->mirrors = NULL;
	return result;
}
