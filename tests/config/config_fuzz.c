/* SPDX-License-Identifier: Apache-2.0 */
/* The input is a pod file, then any number of settings, each after a zero byte. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/round_trip.h"

#define MOST_SETTINGS 8
#define SMALL_POD 64 /* nodes or links; the export of a large pod may pass the limits of a file */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
use(const struct fw_pod *pod, const char *names)
{
	bool chosen[SMALL_POD];
	struct fw_error error;
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);

	if (round_trip(pod, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		abort();
	}
	fw_config_select_nodes(pod, names, chosen, &error);
	fw_config_select_links(pod, names, chosen, &error);
	fw_config_print(pod, stream);
	fclose(stream);
	free(text);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *input = memcpy(fw_calloc(size + 1, 1), data, size);
	const char *settings[MOST_SETTINGS], *last = input;
	struct fw_config_options options = {.mode = size % 2 ? FW_MODE_RUN : FW_MODE_SIM,
					    .settings = settings};
	struct fw_error error;
	struct fw_pod *pod;

	while (options.setting_count < MOST_SETTINGS && last + strlen(last) < input + size) {
		last += strlen(last) + 1;
		settings[options.setting_count++] = last;
	}
	pod = fw_config_parse("pod.json", (const char *)data, strlen(input), &options, &error);
	if (pod != NULL && pod->node_count <= SMALL_POD && pod->link_count <= SMALL_POD)
		use(pod, last + strcspn(last, "=") + (strchr(last, '=') != NULL));
	fw_config_free(pod);
	free(input);
	return 0;
}
