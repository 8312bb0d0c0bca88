/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A parsed pod file with its settings applied, which can say where each value came from. It is used
 * on the thread that loads the file.
 */
#pragma once

#include "base/syntax.h"
#include "config/config.h"

struct fw_document {
	const char *name;
	const struct fw_config_options *options;
	struct fw_error *error;
	char *text; /* cleaned */
	json_t *root;

	struct fw_pod *pod;   /* as far as it has been loaded */
	json_t *node_indexes; /* by name */
	uint64_t references;  /* to nodes so far, with ranges expanded */
};

/* Needs the first three members. Close the document whether this fails or not. */
int fw_document_open(struct fw_document *document, const char *text, size_t length);
void fw_document_close(struct fw_document *document);

/* Puts the file, the line or --set, and `path` before the error's text, and returns -1. */
int fw_document_blame(const struct fw_document *document, const char *path);

/* Applies one PATH=VALUE. */
int fw_setting_apply(json_t *root, const char *setting, struct fw_error *error);

/* `path` of the pod file `name`, as seen from the working directory. To be freed. */
char *fw_path_beside(const char *name, const char *path);
