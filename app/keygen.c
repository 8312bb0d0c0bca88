/* SPDX-License-Identifier: Apache-2.0 */
/* The command `keygen` writes a new key file. It runs on the main thread. */
#include <string.h>

#include "command.h"
#include "security/key_file.h"
#include "security/secret.h"

static const struct command_option options[] = {
	{"for-switch", "PATH", "derive the switches' key from the vpod's key, which is in PATH"},
	{0},
};

static int
make_key(struct fw_key *key, const char *path, const char *vpod_key, struct fw_error *error)
{
	if (strcmp(path, "-") == 0)
		return fw_fail(error, "a key is never printed; name a file");
	if (vpod_key == NULL) {
		if (fw_key_generate(key, error) < 0)
			return -1;
		return fw_key_file_write(key, path, FW_KEY_VPOD, error);
	}
	if (fw_kmac_check(error) < 0 || fw_key_file_read(key, vpod_key, FW_KEY_VPOD, error) < 0)
		return -1;
	fw_collective_key(key, key);
	return fw_key_file_write(key, path, FW_KEY_SWITCH, error);
}

static enum exit_status
keygen(const struct arguments *arguments)
{
	struct fw_key *key = fw_secret_alloc(sizeof(*key));
	struct fw_error error;
	const int result = make_key(key, arguments->operands[0],
				    option_value(arguments, "for-switch"), &error);

	fw_secret_free(key, sizeof(*key));
	return result < 0 ? refuse(&error) : EXIT_OK;
}

const struct command keygen_command = {
	.name = "keygen",
	.operands = "FILE",
	.fewest_operands = 1,
	.most_operands = 1,
	.summary = "Write a new key for a vpod, or derive its switches' key",
	.details =
		"FILE gets mode 0600, and is never overwritten. Name it in the vpod's key_file, or\n"
		"with --for-switch in its switch_key_file. The switches' key can decrypt only the\n"
		"traffic of collectives.\n",
	.examples = "  flitway keygen red.key\n"
		    "  flitway keygen red-switch.key --for-switch red.key\n",
	.options = {options},
	.run = keygen,
};
