/* SPDX-License-Identifier: Apache-2.0 */
/* Starts a switch in a process of its own, for programs that use libflitway. For the main thread.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "bench.h"
#include "child.h"
#include "dataplane/eal/eal.h"

/* The switch's name keeps two benchmarks apart. */
int
bench_start_switch(const struct bench *bench, uint32_t accelerators, int key_file,
		   struct child *child, int *pod_file, struct fw_error *error)
{
	const char *build = option_value(bench->arguments, "build");
	char *program = build != NULL ? fw_format("%s/flitway", build) : NULL;
	char *name = fw_format("sw%d", getpid());
	char *vpods = bench_keyed_vpod(accelerators, key_file);
	char *pod = fw_format("{%s \"switches\": [{\"name\": \"%s\"}],"
			      " \"accelerators\": [{\"name\": \"gpu[0-%u]\"}],"
			      " \"links\": [{\"from\": \"gpu[0-%u]\", \"to\": \"%s\"}]}",
			      vpods, name, accelerators - 1, accelerators - 1, name);
	const char *const words[] = {
		program ?: CHILD_FLITWAY, "run", "-", "--serve", "--node", name, NULL};
	const struct child_request request = {
		words, .input = pod, .setting = "RUNTIME_DIRECTORY=" FW_NO_RUNTIME_DIRECTORY};
	int status = -1;

	if ((*pod_file = bench_file(pod, strlen(pod), error)) >= 0)
		status = child_start(child, &request, error);
	child->name = "the switch";
	free(pod);
	free(vpods);
	free(name);
	free(program);
	return status;
}
