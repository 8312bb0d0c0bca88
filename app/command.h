/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The command line. A command is one file, and a row in main.c; its help comes from its options.
 * For the main thread.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

enum exit_status {
	EXIT_OK,
	EXIT_FAILED, /* the run or the capture shows a failure */
	EXIT_BAD_INPUT,
};

struct command_option {
	const char
		*name; /* without its dashes; NULL ends a list. One letter makes a short option */
	const char *value; /* what the help calls its argument; NULL if it takes none */
	const char *help;
};

struct given_option {
	const char *name;
	const char *value;
};

struct arguments {
	struct given_option *options; /* in the order given */
	size_t option_count;
	char **operands;
	size_t operand_count;
	char **passed_on; /* what follows "--", if the command passes that on */
	size_t passed_on_count;
};

struct command {
	const char *name;
	const char *operands; /* as the help shows them */
	size_t fewest_operands, most_operands;
	const char *summary;
	const char *details; /* or NULL */
	const char *examples;
	const struct command_option *options[3]; /* lists, or NULL */
	const char *passes_on;			 /* what may follow "--", or NULL */
	enum exit_status (*run)(const struct arguments *arguments);
};

/* Runs a command on the words after its name, or prints its help. */
enum exit_status command_execute(const struct command *command, int count, char **words);

/* The last value given for an option, "" for one that takes none, or NULL if it was not given. */
const char *option_value(const struct arguments *arguments, const char *name);

/* These leave `value` alone if the option was not given. */
int option_time(const struct arguments *arguments, const char *name, fw_time *value,
		struct fw_error *error);
int option_count(const struct arguments *arguments, const char *name, uint64_t *value,
		 struct fw_error *error);

/* Prints the error on stderr, and returns EXIT_BAD_INPUT. */
enum exit_status refuse(const struct fw_error *error);

/* Prints a document on stdout, and releases it. */
void print_json(json_t *document);
