/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps the first errors that DPDK logs, on whichever thread logs them. */
#include "dataplane/eal/log.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <rte_log.h>

#include "dataplane/eal/eal.h"

/* The first lines give the cause. Later ones only pass it on. */
#define KEPT_LINES 2

static struct {
	pthread_mutex_t lock;
	char lines[KEPT_LINES][256];
	unsigned int count;
	bool shown;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

void
fw_eal_log_keep(const char *line)
{
	int length = (int)strcspn(line, "\n");

	pthread_mutex_lock(&kept.lock);
	if (kept.count < KEPT_LINES && length > 0)
		snprintf(kept.lines[kept.count++], sizeof(kept.lines[0]), "%.*s", length, line);
	pthread_mutex_unlock(&kept.lock);
}

/* DPDK flushes after each message, on the thread that logged it. */
static ssize_t
write_message(FW_UNUSED void *cookie, const char *text, size_t length)
{
	char line[sizeof(kept.lines[0])];

	snprintf(line, sizeof(line), "%.*s", (int)length, text);
	if (strstr(line, FW_NO_RUNTIME_DIRECTORY "/dpdk") != NULL)
		return (ssize_t)length;
	if (kept.shown)
		fwrite(text, 1, length, stderr);
	if (rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR)
		fw_eal_log_keep(line);
	return (ssize_t)length;
}

void
fw_eal_log_capture(bool shown)
{
	kept.shown = shown;
	rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message}));
}

void
fw_eal_log_clear(void)
{
	pthread_mutex_lock(&kept.lock);
	kept.count = 0;
	pthread_mutex_unlock(&kept.lock);
}

bool
fw_eal_log_mentions(const char *text)
{
	struct fw_error lines = {""};

	fw_eal_log_explain(&lines);
	return strstr(lines.text, text) != NULL;
}

int
fw_eal_log_explain(struct fw_error *error)
{
	pthread_mutex_lock(&kept.lock);
	for (unsigned int i = 0; i < kept.count; i++)
		fw_error_append(error, "\n  DPDK: %s", kept.lines[i]);
	pthread_mutex_unlock(&kept.lock);
	return -1;
}
