/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the command that the first argument names, and runs it. It runs on the main thread. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "command.h"

/* In the order of the help. */
#define COMMANDS(X) \
	X(run)      \
	X(sim)      \
	X(ctl)      \
	X(check)    \
	X(decode)   \
	X(encode)   \
	X(topo)     \
	X(keygen)   \
	X(bench)

#define DECLARE(name) extern const struct command name##_command;
COMMANDS(DECLARE)

#define ROW(name) &name##_command,
static const struct command *const commands[] = {COMMANDS(ROW)};

static void
print_help(FILE *out)
{
	fputs("Usage: flitway COMMAND [ARGUMENT...]\n\n"
	      "A software switch for UALink-style accelerator fabrics.\n\nCommands:\n",
	      out);
	for (size_t index = 0; index < FW_COUNT(commands); index++)
		fprintf(out, "  %-8s %s\n", commands[index]->name, commands[index]->summary);
	fputs("\nExamples:\n"
	      "  flitway run configs/pod.json\n"
	      "  flitway sim configs/lossy.json --seed 7 --json\n"
	      "  flitway run --help\n\n"
	      "Exit status: 0 all went well; 1 the run or capture shows a failure;\n"
	      "2 bad usage, configuration or file.\n",
	      out);
}

static const struct command *
find_command(const char *name)
{
	for (size_t index = 0; index < FW_COUNT(commands); index++) {
		if (strcmp(commands[index]->name, name) == 0)
			return commands[index];
	}
	return NULL;
}

static enum exit_status
dispatch(int count, char **words)
{
	const struct command *command = find_command(words[0]);
	static char help[] = "--help";

	if (command != NULL)
		return command_execute(command, count - 1, words + 1);
	if (strcmp(words[0], "--version") == 0) {
		puts("flitway " FLITWAY_VERSION);
		return EXIT_OK;
	}
	if (strcmp(words[0], help) != 0 && strcmp(words[0], "-h") != 0 &&
	    strcmp(words[0], "help") != 0) {
		fprintf(stderr, "flitway: unknown command %s; see 'flitway --help'\n", words[0]);
		return EXIT_BAD_INPUT;
	}
	if (count > 1 && (command = find_command(words[1])) != NULL)
		return command_execute(command, 1, (char *[]){help, NULL});
	print_help(stdout);
	return EXIT_OK;
}

int
main(int argc, char **argv)
{
	enum exit_status status;

	if (argc < 2) {
		print_help(stderr);
		return EXIT_BAD_INPUT;
	}
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		fprintf(stderr, "flitway: cannot write the output: %s\n", strerror(errno));
		return EXIT_BAD_INPUT;
	}
	return status;
}
