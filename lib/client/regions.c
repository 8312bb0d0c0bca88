/* SPDX-License-Identifier: Apache-2.0 */
/* Registers memory for others to reach, with the rights that it has, on the caller's thread. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/client.h"

/* Not /proc/self, which is empty once the first thread has ended. */
#define MAPS "/proc/thread-self/maps"

struct registration {
	struct flitway_node *node;
	struct fw_region region;
	struct fw_region *read_only; /* its parts that are */
	size_t read_only_count;
};

void *
flitway_memory(struct flitway_node *node, uint64_t *size)
{
	if (size != NULL)
		*size = node == NULL ? 0 : node->accelerator->memory.size;
	if (node != NULL)
		return node->accelerator->memory.bytes;
	fw_report_null("node");
	return NULL;
}

/* The kernel gives an error where a load would give SIGBUS, as past the end of a mapped file. */
static int
try_to_read(const uint8_t *byte)
{
	int ends[2], cause;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;
	cause = syscall(SYS_write, ends[1], byte, 1) < 0 ? errno : 0;
	close(ends[0]);
	close(ends[1]);
	return cause;
}

static int
report_unreadable(const uint8_t *byte, const char *why)
{
	return fw_report(FLITWAY_INVALID, "the memory at %p %s", (const void *)byte, why);
}

/* A part lies in one mapping. `rights` are as in "r-xp". */
static int
check_part(struct registration *wanted, struct fw_region part, const char *rights)
{
	const uint8_t *last = part.bytes + part.length - 1;
	struct fw_region *longer;
	int cause;

	if (rights[0] != 'r')
		return report_unreadable(part.bytes, "cannot be read");
	cause = try_to_read(last);
	if (cause == EFAULT)
		return report_unreadable(last, "cannot be read; is it past the end of a file?");
	if (cause != 0)
		return fw_report(FLITWAY_SYSTEM, "cannot make a pipe: %s", strerrordesc_np(cause));
	if (rights[1] == 'w')
		return FLITWAY_OK;
	longer = reallocarray(wanted->read_only, wanted->read_only_count + 1, sizeof(part));
	if (longer == NULL)
		return fw_report(FLITWAY_SYSTEM, "out of memory");
	wanted->read_only = longer;
	wanted->read_only[wanted->read_only_count++] = part;
	return FLITWAY_OK;
}

/* Each line starts as "7f00-7f40 r-xp", and they are in order of address. */
static int
check_mappings(struct registration *wanted, FILE *maps)
{
	struct fw_region rest = wanted->region;
	uintptr_t start, end;
	char rights[5];

	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers. */
	while (rest.length > 0 && fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, rights) == 3 &&
	       start <= (uintptr_t)rest.bytes) {
		struct fw_region part = rest;
		int status;

		if (end <= (uintptr_t)rest.bytes)
			continue;
		part.length = FW_MIN(rest.length, end - (uintptr_t)rest.bytes);
		if ((status = check_part(wanted, part, rights)) < 0)
			return status;
		rest = (struct fw_region){rest.address + part.length, rest.length - part.length,
					  rest.bytes + part.length};
	}
	if (ferror(maps))
		return fw_report(FLITWAY_SYSTEM, "cannot read " MAPS);
	return rest.length == 0 ? FLITWAY_OK : report_unreadable(rest.bytes, "is not mapped");
}

/* Without the lock, since a process may have very many mappings. */
static int
survey(struct registration *wanted)
{
	int status, cancel_state;
	FILE *maps;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	maps = fopen(MAPS, "re");
	if (maps != NULL) {
		status = check_mappings(wanted, maps);
		fclose(maps);
	} else {
		status = fw_report(FLITWAY_SYSTEM, "cannot open " MAPS ": %s",
				   strerrordesc_np(errno));
	}
	pthread_setcancelstate(cancel_state, NULL);
	return status;
}

static int
map(void *argument)
{
	const struct registration *wanted = argument;
	struct fw_memory *memory = &wanted->node->accelerator->memory;
	struct fw_error error;

	if (fw_memory_map(memory, wanted->region, &error) < 0)
		return fw_report(FLITWAY_INVALID, "%s", error.text);
	for (size_t index = 0; index < wanted->read_only_count; index++)
		fw_memory_protect(memory, wanted->read_only[index].address,
				  wanted->read_only[index].length);
	return FLITWAY_OK;
}

int
flitway_register(struct flitway_node *node, uint64_t address, void *memory, size_t length)
{
	struct registration wanted = {node, {address, length, memory}, NULL, 0};
	int status;

	if (node == NULL)
		return fw_report_null("node");
	status = memory != NULL ? survey(&wanted) : FLITWAY_OK;
	if (status == FLITWAY_OK)
		status = fw_driver_call(&node->driver, map, &wanted);
	free(wanted.read_only);
	return status;
}

static int
unmap(void *argument)
{
	const struct registration *unwanted = argument;
	struct fw_error error;

	if (fw_memory_unmap(&unwanted->node->accelerator->memory, unwanted->region.address,
			    &error) < 0)
		return fw_report(FLITWAY_INVALID, "%s", error.text);
	return FLITWAY_OK;
}

int
flitway_unregister(struct flitway_node *node, uint64_t address)
{
	if (node == NULL)
		return fw_report_null("node");
	return fw_driver_call(&node->driver, unmap,
			      &(struct registration){.node = node, .region.address = address});
}
