/* SPDX-License-Identifier: Apache-2.0 */
/* Parses a command's options and operands, and prints its help. It runs on the main thread. */
#include "command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "pod/pod.h"

#define HELP_COLUMN 26

static const char *
dashes_of(const char *name)
{
	return name[1] == '\0' ? "-" : "--";
}

static void
print_help(const struct command *command)
{
	printf("Usage: flitway %s [OPTION...] %s%s\n\n%s.\n", command->name, command->operands,
	       command->passes_on != NULL ? " [-- ARGUMENT...]" : "", command->summary);
	if (command->details != NULL)
		printf("\n%s", command->details);
	if (command->options[0] != NULL)
		puts("\nOptions:");
	for (size_t list = 0; list < FW_COUNT(command->options); list++) {
		for (const struct command_option *option = command->options[list];
		     option != NULL && option->name != NULL; option++) {
			int used = printf("  %s%s %s", dashes_of(option->name), option->name,
					  option->value != NULL ? option->value : "");

			printf("%*s%s\n", FW_MAX(HELP_COLUMN - used, 1), "", option->help);
		}
	}
	if (command->passes_on != NULL)
		printf("%-*s%s\n", HELP_COLUMN, "  -- ARGUMENT...", command->passes_on);
	printf("\nExamples:\n%s", command->examples);
}

static const struct command_option *
find_option(const struct command *command, const char *name, size_t length)
{
	for (size_t list = 0; list < FW_COUNT(command->options); list++) {
		for (const struct command_option *option = command->options[list];
		     option != NULL && option->name != NULL; option++) {
			if (strlen(option->name) == length &&
			    strncmp(option->name, name, length) == 0)
				return option;
		}
	}
	return NULL;
}

/*
 * Takes the option in `words[0]`, and returns how many words it used. Unlike getopt, it takes no
 * abbreviation: one that works today would break when an option is added.
 */
static int
take_option(const struct command *command, char **words, struct arguments *arguments,
	    struct fw_error *error)
{
	const bool is_long = words[0][1] == '-';
	const char *name = words[0] + 1 + is_long;
	const size_t length = is_long ? strcspn(name, "=") : 1;
	const struct command_option *option = find_option(command, name, length);
	const char *attached = name[length] == '\0' ? NULL : name + length + is_long;
	struct given_option *given = &arguments->options[arguments->option_count++];

	if (option == NULL)
		return fw_fail(error, "unknown option %s", words[0]);
	*given = (struct given_option){option->name, attached != NULL ? attached : ""};
	if (option->value == NULL && attached != NULL)
		return fw_fail(error, "%s%s takes no value", dashes_of(option->name), option->name);
	if (option->value == NULL || attached != NULL)
		return 1;
	if (words[1] == NULL)
		return fw_fail(error, "%s needs %s", words[0], option->value);
	given->value = words[1];
	return 2;
}

static int
parse(const struct command *command, int count, char **words, struct arguments *arguments,
      struct fw_error *error)
{
	bool options_ended = false;

	for (int at = 0, used; at < count; at += used) {
		used = 1;
		if (options_ended || words[at][0] != '-' || words[at][1] == '\0') {
			arguments->operands[arguments->operand_count++] = words[at];
		} else if (strcmp(words[at], "--") != 0) {
			used = take_option(command, words + at, arguments, error);
			if (used < 0)
				return -1;
		} else if (command->passes_on != NULL) {
			arguments->passed_on = words + at + 1;
			arguments->passed_on_count = count - at - 1;
			break;
		} else {
			options_ended = true;
		}
	}
	if (arguments->operand_count < command->fewest_operands)
		return fw_fail(error, "it needs %s", command->operands);
	if (arguments->operand_count > command->most_operands)
		return fw_fail(error, "unexpected argument %s",
			       arguments->operands[command->most_operands]);
	return 0;
}

enum exit_status
command_execute(const struct command *command, int count, char **words)
{
	struct arguments arguments = {0};
	enum exit_status status = EXIT_BAD_INPUT;
	struct fw_error error;

	for (int at = 0; at < count && strcmp(words[at], "--") != 0; at++) {
		if (strcmp(words[at], "--help") == 0 || strcmp(words[at], "-h") == 0) {
			print_help(command);
			return EXIT_OK;
		}
	}
	arguments.options = fw_calloc(count, sizeof(*arguments.options));
	arguments.operands = fw_calloc(count, sizeof(*arguments.operands));
	if (parse(command, count, words, &arguments, &error) == 0)
		status = command->run(&arguments);
	else
		fprintf(stderr, "flitway %s: %s; see 'flitway %s --help'\n", command->name,
			error.text, command->name);
	free(arguments.options);
	free(arguments.operands);
	return status;
}

const char *
option_value(const struct arguments *arguments, const char *name)
{
	for (size_t index = arguments->option_count; index-- > 0;) {
		if (strcmp(arguments->options[index].name, name) == 0)
			return arguments->options[index].value;
	}
	return NULL;
}

int
option_time(const struct arguments *arguments, const char *name, fw_time *value,
	    struct fw_error *error)
{
	const char *text = option_value(arguments, name);

	if (text == NULL)
		return 0;
	if (fw_parse_time(text, value, error) < 0)
		return fw_fail_within(error, "%s%s", dashes_of(name), name);
	if (*value > FW_MAX_TIME)
		return fw_fail(error, "%s%s: the limit is %s", dashes_of(name), name,
			       fw_time_text(FW_MAX_TIME).text);
	return 0;
}

int
option_count(const struct arguments *arguments, const char *name, uint64_t *value,
	     struct fw_error *error)
{
	const char *text = option_value(arguments, name);

	if (text != NULL && fw_parse_count(text, value, error) < 0)
		return fw_fail_within(error, "%s%s", dashes_of(name), name);
	return 0;
}

enum exit_status
refuse(const struct fw_error *error)
{
	fprintf(stderr, "flitway: %s\n", error->text);
	return EXIT_BAD_INPUT;
}

void
print_json(json_t *document)
{
	json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
	putchar('\n');
	json_decref(document);
}
