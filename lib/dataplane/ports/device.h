/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A device is a DPDK port, as the `ports` of one or more links name it. The main thread opens it
 * before the run, the control thread watches it, and workers move its frames (traffic.h).
 */
#pragma once

#include <pthread.h>

#include "dataplane/shm/rendezvous.h"
#include "dataplane/workers/core.h"

/* In each of a device's queues. */
#define FW_DEVICE_DESCRIPTORS 1024
/* For a receive queue, a core's cache, and a burst; and how much of DPDK's memory they may take. */
#define FW_QUEUE_BUFFERS (FW_DEVICE_DESCRIPTORS + 8 * FW_BURST)
#define FW_QUEUE_MEMORY ((size_t)FW_QUEUE_BUFFERS * (FW_FRAME_LARGE + 1024))
/* Each way. */
#define FW_MOST_QUEUES 16

/* A memif ring of 2 to this power holds a link's window. */
#define FW_MEMIF_RING_ORDER 9

#define FW_INTERFACE_ADVICE \
	"run as root, or give the program CAP_NET_RAW and CAP_NET_ADMIN, as in `setcap cap_net_raw,cap_net_admin+ep flitway`"

/* The control thread has a memif client's port while it is idle, and the gate has it otherwise. */
enum fw_memif_client_state {
	FW_MEMIF_IDLE,
	FW_MEMIF_CONNECTING,
	FW_MEMIF_CONNECTED,
};

struct fw_device;

/* What differs between interfaces, PCI addresses, memif sockets and device strings. */
struct fw_device_kind {
	/*
	 * Whether the machine has the device, without DPDK. It may lower `mtu`, and sets `absent`
	 * if it fails because there is no such thing. May be NULL.
	 */
	int (*check)(struct fw_device *device, struct fw_error *error);
	/* Has DPDK make the port, and sets `port`. */
	int (*probe)(struct fw_device *device, struct fw_error *error);
	/* These two are not asked of a memif port. The second is as fw_device_traffic_missed(). */
	bool (*has_signal)(const struct fw_device *device);
	uint64_t (*missed)(struct fw_device *device);
};

extern const struct fw_device_kind fw_interface_kind, fw_memif_kind, fw_pci_kind, fw_string_kind;

struct fw_device_user {
	struct fw_pod_link *link;
	unsigned int side;
};

struct fw_device {
	const struct fw_device_kind *kind;
	const char *name;     /* as the pod file has it */
	char pci_address[20]; /* in full, if it has one */
	uint32_t number;      /* in this process: it makes the names of DPDK's objects unique */
	struct fw_device_user *users; /* at least one, in the order of the links */
	uint32_t user_count;
	uint32_t mtu;	      /* the most that it carries */
	uint16_t queue_count; /* each way: as many as are wanted, and once it is open, as it has */
	bool absent;
	bool uses_dma; /* it reads frames by itself, so they must lie in DPDK's memory */
	/* Tells it from others on this machine, if two processes could open it; or empty. */
	char identity[160];

	struct {
		bool is_used; /* also by a device string */
		bool serves;
		uint32_t id;
		char *socket_name; /* without its directory */
		int directory;
		const struct fw_device *sibling; /* an earlier server on the same socket */
		struct fw_memif_relay *relay;	 /* of the server that made the socket */
	} memif;

	/* Once it is open. */
	uint16_t port;
	bool has_port;
	struct rte_mempool *buffers; /* its own, so that a flood takes nothing from other links */
	uint8_t address[FW_MAC_BYTES];
	int socket;	 /* an interface's, which the driver owns; or -1 */
	uint64_t missed; /* by that socket, when it was last asked */

	atomic_bool has_signal;
	atomic_bool signal_is_new; /* set with each change, for an embedded runtime to clear */
	struct fw_device_traffic *traffic;

	/* A memif port's: see memif_gate.h. */
	pthread_mutex_t gate;
	atomic_int client_state;
	uint32_t rounds; /* that a client has been connecting for, or a server has been up */
};

/* Zeroed but for what must not be. `name` must outlive it. */
struct fw_device *fw_device_create(const char *name);

/* Closes it too. */
void fw_device_destroy(struct fw_device *device);

/* Marks the sockets that its driver has open now. A memif port makes one for each connection. */
void fw_device_close_on_exec(const struct fw_device *device);

/* As fw_dataplane_disown(). */
void fw_device_disown(struct fw_device *device);

/* Whether the machine has the device, and it carries each link's `mtu`. Errors name both. */
int fw_device_check(struct fw_device *device, struct fw_error *error);

/* Sets `queue_count`: one for each of the cores that its links are on, if it may have several. */
void fw_device_want_queues(struct fw_device *device, uint32_t cores);

/* Opens a checked device, adds to `claims`, and lowers the `mtu` of links that were given none. */
int fw_device_open(struct fw_device *device, struct fw_fifo *claims, struct fw_error *error);

/*
 * Asks an open device to put the frames for an address into a queue, and gives the address. If it
 * cannot, `address` is left alone, and frames may come to any queue.
 */
void fw_device_steer(const struct fw_device *device, uint16_t queue, uint8_t address[FW_MAC_BYTES]);

/* For kinds: finds or makes the port that DPDK's `arguments` describe. */
int fw_device_probe(struct fw_device *device, const char *arguments);
