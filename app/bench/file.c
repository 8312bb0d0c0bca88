/* SPDX-License-Identifier: Apache-2.0 */
/* Makes files in memory, which a killed benchmark cannot leave behind. For the main thread. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "bench.h"
#include "security/key_file.h"

int
bench_file(const void *bytes, size_t size, struct fw_error *error)
{
	int file = memfd_create("bench", 0);

	if (file >= 0 && fchmod(file, S_IRUSR) == 0 && write(file, bytes, size) == (ssize_t)size)
		return file;
	fw_fail(error, "cannot make a file in memory: %s", strerror(errno));
	fw_close(&file);
	return -1;
}

int
bench_key_file(struct fw_error *error)
{
	struct fw_key key;

	return fw_key_generate(&key, error) < 0 ? -1 : bench_file(&key, sizeof(key), error);
}

char *
bench_keyed_vpod(uint32_t accelerators, int key_file)
{
	if (key_file < 0)
		return fw_format("%s", "");
	return fw_format("\"vpods\": [{\"name\": \"all\", \"members\": \"gpu[0-%u]\","
			 " \"key_file\": \"" BENCH_FILE_PATH "\"}],",
			 accelerators - 1, getpid(), key_file);
}
