/* SPDX-License-Identifier: Apache-2.0 */
#include "config/round_trip.h"

#include <stdlib.h>
#include <string.h>

int
round_trip(const struct fw_pod *pod, struct fw_error *error)
{
	json_t *first = fw_config_to_json(pod), *second = NULL;
	char *text = json_dumps(first, JSON_COMPACT);
	/* An export leaves nothing to a default, so the runtime makes no difference. */
	struct fw_config_options options = {.mode = FW_MODE_RUN};
	struct fw_pod *again =
		fw_config_parse("elsewhere/export", text, strlen(text), &options, error);
	int status = -1;

	if (again != NULL) {
		second = fw_config_to_json(again);
		status = json_equal(first, second) ? 0
						   : fw_fail(error, "the export changes: %s", text);
	}
	fw_config_free(again);
	json_decref(first);
	json_decref(second);
	free(text);
	return status;
}
