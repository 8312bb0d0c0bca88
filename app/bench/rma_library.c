/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The transport that `bench rma` measures: blocking calls of libflitway's public interface. The
 * library is loaded at run time, so that it is the one that programs get, from any build. It runs
 * on the main thread.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include <flitway.h>
#include <unistd.h>

#include "base/alloc.h"
#include "bench.h"
#include "rma.h"

#define TARGET_RANK 0
#define INITIATOR_RANK 1
#define REGION_ADDRESS (UINT64_C(1) << 40)

#define FUNCTIONS(X)          \
	X(flitway_last_error) \
	X(flitway_open_rank)  \
	X(flitway_register)   \
	X(flitway_write)      \
	X(flitway_read)       \
	X(flitway_atomic)

#define DECLARE(name) typeof(name) *(name);
static struct {
	FUNCTIONS(DECLARE)
} library;

static struct flitway_node *node;

static int
check(int status, struct fw_error *error)
{
	return status < 0 ? fw_fail(error, "%s", library.flitway_last_error()) : 0;
}

static int
join(const struct rma_setup *setup, int rank, struct fw_error *error)
{
	void *handle = dlopen(setup->library, RTLD_NOW);
	char *pod;
	int status;

#define FIND(name) &&(library.name = dlsym(handle, #name)) != NULL
	if (!(handle != NULL FUNCTIONS(FIND)))
		return fw_fail(error, "%s", dlerror());
	pod = fw_format(BENCH_FILE_PATH, getpid(), setup->pod_file);
	status = library.flitway_open_rank(pod, rank, RMA_TIMEOUT / FW_US / 2, &node);
	free(pod);
	return check(status, error);
}

static int
serve(struct rma_setup *setup, uint8_t *memory, size_t size, struct fw_error *error)
{
	if (join(setup, TARGET_RANK, error) < 0)
		return -1;
	return check(library.flitway_register(node, REGION_ADDRESS, memory, size), error);
}

static int
join_as_initiator(const struct rma_setup *setup, struct fw_error *error)
{
	return join(setup, INITIATOR_RANK, error);
}

static int
perform(const struct rma_operation *operation, void *buffer, struct fw_error *error)
{
	const uint64_t address = REGION_ADDRESS + operation->offset;
	const size_t length = operation->length;
	int status;

	if (operation->verb == RMA_WRITE)
		status = library.flitway_write(node, TARGET_RANK, address, buffer, length, NULL);
	else if (operation->verb == RMA_READ)
		status = library.flitway_read(node, TARGET_RANK, address, buffer, length, NULL);
	else
		status = library.flitway_atomic(node, TARGET_RANK, address, length,
						FLITWAY_ATOMIC_ADD, 1, 0, buffer, NULL);
	return check(status, error);
}

const struct rma_transport rma_library = {serve, join_as_initiator, perform};
