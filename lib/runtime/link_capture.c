/* SPDX-License-Identifier: Apache-2.0 */
#include "runtime/link_capture.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/link_capture_file.h"

struct file_capture {
	struct fw_link_capture capture;
	struct fw_capture_file file;
};

int
fw_capture_file_open(struct fw_capture_file *file, const char *path, fw_time origin,
		     struct fw_error *error)
{
	*file = (struct fw_capture_file){
		.writer = fw_capture_writer_open_ethernet(path, error),
		.origin = origin,
	};
	if (file->writer == NULL)
		return -1;
	pthread_mutex_init(&file->lock, NULL);
	return 0;
}

void
fw_capture_file_leave(struct fw_capture_file *file)
{
	struct fw_error ignored;

	if (fw_capture_writer_check(file->writer, &ignored) < 0)
		file->has_failed = true;
	pthread_mutex_unlock(&file->lock);
}

int
fw_capture_file_watch(struct fw_capture_file *file, struct fw_error *error)
{
	if (!file->has_failed || file->is_reported)
		return 0;
	file->is_reported = true;
	return fw_capture_writer_check(file->writer, error);
}

int
fw_capture_file_close(struct fw_capture_file *file, struct fw_error *error)
{
	pthread_mutex_destroy(&file->lock);
	return fw_capture_writer_close(file->writer, error);
}

static struct fw_capture_file *
file_of(struct fw_link_capture *capture)
{
	return &FW_CONTAINER(capture, struct file_capture, capture)->file;
}

static void
add(struct fw_link_capture *capture, fw_time now, const uint8_t *bytes, size_t length)
{
	struct fw_capture_file *file = file_of(capture);
	fw_time since_1970;

	if (!fw_capture_file_enter(file, now, &since_1970))
		return;
	fw_capture_writer_add(file->writer, since_1970, bytes, length);
	fw_capture_file_leave(file);
}

struct fw_link_capture *
fw_link_capture_open(const char *path, fw_time origin, struct fw_error *error)
{
	struct file_capture *own = fw_calloc(1, sizeof(*own));

	own->capture.add = add;
	if (fw_capture_file_open(&own->file, path, origin, error) == 0)
		return &own->capture;
	free(own);
	return NULL;
}

int
fw_link_capture_watch(struct fw_link_capture *capture, struct fw_error *error)
{
	return capture != NULL ? fw_capture_file_watch(file_of(capture), error) : 0;
}

int
fw_link_capture_close(struct fw_link_capture *capture, struct fw_error *error)
{
	int result;

	if (capture == NULL)
		return 0;
	result = fw_capture_file_close(file_of(capture), error);
	free(FW_CONTAINER(capture, struct file_capture, capture));
	return result;
}
