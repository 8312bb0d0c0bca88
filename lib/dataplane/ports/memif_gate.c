/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps workers off memif ports while their peers change, on DPDK's interrupt thread. */
#define ALLOW_EXPERIMENTAL_API /* for interrupt handles */
#include "dataplane/ports/memif_gate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_interrupts.h>

#include "base/alloc.h"
#include "dataplane/ports/memif_relay.h"
#include "dataplane/ports/traffic.h"

/* A handshake takes about six rounds at each end, so they are quicker while a port is down. */
#define QUICK_ROUND_US 8000
#define SLOW_ROUND_US 40000
/* The driver does not say when a server has refused. */
#define HANDSHAKE_ROUNDS (1000000 / QUICK_ROUND_US)
/* A server can send only when its client has polled once. */
#define SETTLING_ROUNDS 3

static bool
is_connected(const struct fw_device *device)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(device->port, &link) == 0 &&
	       link.link_status == RTE_ETH_LINK_UP;
}

static bool
review_server(struct fw_device *device)
{
	device->rounds = is_connected(device) ? FW_MIN(device->rounds + 1, SETTLING_ROUNDS) : 0;
	return device->rounds == SETTLING_ROUNDS;
}

static bool
review_client(struct fw_device *device)
{
	int state = atomic_load(&device->client_state);

	if (state == FW_MEMIF_IDLE)
		return false;
	if (is_connected(device)) {
		atomic_store(&device->client_state, FW_MEMIF_CONNECTED);
		return true;
	}
	if (state == FW_MEMIF_CONNECTED || ++device->rounds > HANDSHAKE_ROUNDS) {
		rte_eth_dev_stop(device->port);
		atomic_store(&device->client_state, FW_MEMIF_IDLE);
	}
	return false;
}

/* Publishes each port's signal, and lets the cores in. Returns whether all have one. */
static bool
release_ports(struct fw_memif_gate *gate)
{
	bool all_up = true;

	for (uint32_t i = 0; i < gate->count; i++) {
		struct fw_device *device = gate->ports[i];
		bool up = device->memif.serves ? review_server(device) : review_client(device);

		fw_device_set_signal(device, up);
		pthread_mutex_unlock(&device->gate);
		all_up &= up;
	}
	return all_up;
}

static void
poll_relays(const struct fw_memif_gate *gate)
{
	for (uint32_t i = 0; i < gate->count; i++)
		fw_memif_relay_poll(gate->ports[i]->memif.relay);
}

static void
wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0 && errno == EINTR)
		continue;
}

/* Its descriptor is always readable, so it is called in every round of the interrupt thread. */
static void
keep_interrupt_thread(void *context)
{
	struct fw_memif_gate *gate = context;

	if (gate->holds_ports) {
		const bool all_up = release_ports(gate);

		poll_relays(gate);
		usleep(all_up ? SLOW_ROUND_US : QUICK_ROUND_US);
		poll_relays(gate);
	} else {
		sem_post(&gate->caught);
		wait_for(&gate->opened);
	}
	if (atomic_load(&gate->stopping)) {
		sem_post(&gate->caught);
		for (;;)
			pause();
	}
	for (uint32_t i = 0; i < gate->count; i++)
		pthread_mutex_lock(&gate->ports[i]->gate);
	gate->holds_ports = true;
}

int
fw_memif_gate_init(struct fw_memif_gate *gate, struct fw_device **devices, uint32_t count,
		   struct fw_error *error)
{
	struct rte_intr_handle *handle;

	sem_init(&gate->caught, 0, 0);
	sem_init(&gate->opened, 0, 0);
	gate->ports = fw_calloc(count, sizeof(*gate->ports));
	for (uint32_t i = 0; i < count; i++) {
		if (devices[i]->memif.is_used)
			gate->ports[gate->count++] = devices[i];
	}
	if (gate->count == 0)
		return 0;
	handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	gate->has_thread = rte_intr_fd_set(handle, eventfd(1, EFD_CLOEXEC)) == 0 &&
			   rte_intr_type_set(handle, RTE_INTR_HANDLE_EXT) == 0 &&
			   rte_intr_callback_register(handle, keep_interrupt_thread, gate) == 0;
	rte_intr_instance_free(handle);
	if (!gate->has_thread)
		return fw_fail(error, "cannot watch the memif ports: %s", strerror(errno));
	wait_for(&gate->caught);
	return 0;
}

void
fw_memif_gate_open(struct fw_memif_gate *gate)
{
	sem_post(&gate->opened);
}

void
fw_memif_gate_free(struct fw_memif_gate *gate)
{
	if (gate->has_thread) {
		atomic_store(&gate->stopping, true);
		sem_post(&gate->opened);
		wait_for(&gate->caught);
	}
	free(gate->ports);
}
