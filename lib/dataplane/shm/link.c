/* SPDX-License-Identifier: Apache-2.0 */
/* Connects two processes and hands over their shared memory, on the end's worker. */
#include "dataplane/shm/link.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "dataplane/shm/queue.h"

/* Two ends in one process are also ordered through others, where ThreadSanitizer cannot see. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static char other_processes;
#define TELL_SANITIZER(what) __tsan_##what(&other_processes)
#else
#define TELL_SANITIZER(what) (void)0
#endif

/*
 * The one message, from side 0. It changes whenever the layout of the memory does, and side 1 then
 * answers with its own before it hangs up.
 */
static const char magic[] = "flitway link 2";

/* The descriptors that come with it: the eventfd that wakes each side, and a memfd. */
enum {
	OFFER_MEMORY = 2,
	OFFER_DESCRIPTORS
};

#define MEMORY_BYTES (2 * sizeof(struct fw_shared_queue))

struct fw_shared_link {
	struct fw_shared_writer writer;
	struct fw_shared_reader reader;
	struct fw_shared_queue *queues; /* by the side that reads; NULL while there is no peer */
	int wakers[2];			/* by the side that they wake */
	int connection;
	uint32_t connections;
	uint32_t grace;	     /* how many more times unread frames may put off a disconnection */
	bool should_connect; /* side 0: the peer may be listening */
	unsigned int side;
	struct fw_claim listener;
	struct fw_address peer;
	struct fw_shared_events events;
};

static bool
watch(const struct fw_shared_link *link, int descriptor, uint32_t events, uint64_t tag)
{
	struct epoll_event event = {events, {.u64 = tag}};

	return epoll_ctl(link->events.epoll, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

static void
close_connection(struct fw_shared_link *link)
{
	/* The peer shares the eventfd, so closing it would not take it out of the set. */
	if (link->wakers[link->side] >= 0)
		epoll_ctl(link->events.epoll, EPOLL_CTL_DEL, link->wakers[link->side], NULL);
	fw_close(&link->wakers[0]);
	fw_close(&link->wakers[1]);
	fw_close(&link->connection);
	if (link->queues != NULL)
		munmap(link->queues, MEMORY_BYTES);
	link->queues = NULL;
}

static void
disconnect(struct fw_shared_link *link)
{
	fw_shared_writer_detach(&link->writer);
	close_connection(link);
}

/* Memory that could shrink would end this process with SIGBUS. */
static bool
is_safe_to_map(int memory)
{
	int seals = fcntl(memory, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(memory, &status) == 0 &&
	       status.st_size == MEMORY_BYTES;
}

/* Takes the descriptors over, whether or not it succeeds. */
static bool
attach(struct fw_shared_link *link, int descriptors[OFFER_DESCRIPTORS])
{
	int memory = descriptors[OFFER_MEMORY];
	void *queues = MAP_FAILED;

	if (is_safe_to_map(memory))
		queues = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	fw_close(&memory);
	memcpy(link->wakers, descriptors, sizeof(link->wakers));
	if (queues == MAP_FAILED)
		return false;
	link->queues = queues;
	link->reader = (struct fw_shared_reader){.queue = &link->queues[link->side]};
	link->writer.queue = &link->queues[!link->side];
	link->connections++;
	link->grace = FW_SHARED_RING;
	/* Edge-triggered, so the eventfd need never be read. */
	return fcntl(link->wakers[!link->side], F_SETFL, O_NONBLOCK) == 0 &&
	       watch(link, link->wakers[link->side], EPOLLIN | EPOLLET, link->events.frames_tag);
}

static bool
is_our_user(int connection)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
	       peer.uid == geteuid();
}

/* A connection to the peer, or -1. */
static int
connect_to_peer(const struct fw_shared_link *link)
{
	int connection = fw_socket_connect(&link->peer, SOCK_SEQPACKET);

	if (connection >= 0 && !is_our_user(connection))
		fw_close(&connection);
	return connection;
}

static int
create_memory(void)
{
	int memory = memfd_create("flitway-link", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct fw_error ignored;

	if (memory >= 0 &&
	    (fw_check_file_size(MEMORY_BYTES, &ignored) < 0 ||
	     ftruncate(memory, MEMORY_BYTES) < 0 ||
	     fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0))
		fw_close(&memory);
	return memory;
}

static bool
send_offer(struct fw_shared_link *link)
{
	int descriptors[] = {eventfd(0, EFD_CLOEXEC), eventfd(0, EFD_CLOEXEC), create_memory()};
	const bool sent = fw_socket_send(link->connection, magic, sizeof(magic), descriptors,
					 OFFER_DESCRIPTORS) > 0;

	return attach(link, descriptors) && sent;
}

/* False if the connection is of no more use. */
static bool
take_offer(struct fw_shared_link *link, bool *differs)
{
	int descriptors[OFFER_DESCRIPTORS];
	char text[sizeof(magic)] = "";
	const ssize_t length = fw_socket_receive(link->connection, text, sizeof(text), descriptors,
						 OFFER_DESCRIPTORS);

	if (length < 0)
		return errno == EAGAIN;
	*differs = length > 0 && memcmp(text, magic, sizeof(magic)) != 0;
	if (*differs)
		send(link->connection, magic, sizeof(magic), MSG_DONTWAIT | MSG_NOSIGNAL);
	return attach(link, descriptors) && !*differs;
}

static void
connect_and_offer(struct fw_shared_link *link)
{
	link->should_connect = false;
	link->connection = connect_to_peer(link);
	if (link->connection >= 0 &&
	    !(watch(link, link->connection, EPOLLIN, link->events.socket_tag) && send_offer(link)))
		disconnect(link);
}

static void
accept_peer(struct fw_shared_link *link)
{
	int accepted = accept4(link->listener.socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (accepted < 0)
		return;
	if (!is_our_user(accepted)) {
		close(accepted);
	} else if (link->side == 0) {
		link->should_connect = true;
		close(accepted);
	} else {
		/* Only one process at a time is side 0, so an earlier peer has gone. */
		disconnect(link);
		link->connection = accepted;
		if (!watch(link, accepted, EPOLLIN, link->events.socket_tag))
			disconnect(link);
	}
}

/* Only a refusal is sent after the offer, so anything to read is the end. */
static bool
has_hung_up(const struct fw_shared_link *link, bool *refused)
{
	char byte;
	const ssize_t length = recv(link->connection, &byte, 1, MSG_PEEK);

	*refused = length > 0;
	return length >= 0 || errno != EAGAIN;
}

bool
fw_shared_link_service(struct fw_shared_link *link)
{
	bool differs = false;

	if (link->queues != NULL && has_hung_up(link, &differs)) {
		if (!fw_shared_queue_wait(&link->reader) && link->grace-- > 0)
			return true;
		disconnect(link);
	}
	accept_peer(link);
	if (link->connection < 0 && link->should_connect)
		connect_and_offer(link);
	else if (link->connection >= 0 && link->queues == NULL && !take_offer(link, &differs))
		disconnect(link);
	return !differs;
}

struct fw_shared_link *
fw_shared_link_open(const struct fw_rendezvous *rendezvous, const char *name, unsigned int side,
		    const struct fw_shared_events *events, struct fw_frame_pool *spare,
		    struct fw_error *error)
{
	struct fw_address own = fw_rendezvous_address(rendezvous, "link %s %u", name, side);
	struct fw_shared_link *link;
	int probe;

	if (side == 0 && fw_check_file_size(MEMORY_BYTES, error) < 0) {
		fw_fail_within(error, "link %s", name);
		return NULL;
	}
	link = fw_calloc(1, sizeof(*link));
	*link = (struct fw_shared_link){
		.wakers = {-1, -1},
		.connection = -1,
		.side = side,
		.peer = fw_rendezvous_address(rendezvous, "link %s %u", name, !side),
		.events = *events,
	};
	fw_shared_writer_init(&link->writer, spare);
	if (fw_claim_take(&link->listener, &own) < 0 || listen(link->listener.socket, 8) < 0 ||
	    !watch(link, link->listener.socket, EPOLLIN, events->socket_tag)) {
		fw_fail(error, "link %s: cannot listen for its peer: %s", name, strerror(errno));
		fw_shared_link_close(link);
		return NULL;
	}
	if (side == 0) {
		connect_and_offer(link);
	} else {
		probe = connect_to_peer(link);
		fw_close(&probe);
	}
	return link;
}

void
fw_shared_link_close(struct fw_shared_link *link)
{
	if (link == NULL)
		return;
	fw_claim_release(&link->listener);
	fw_shared_writer_free(&link->writer);
	close_connection(link);
	free(link);
}

void
fw_shared_link_disown(struct fw_shared_link *link)
{
	/* The epoll set and the socket's path are the parent's too. */
	link->events.epoll = -1;
	fw_close(&link->listener.socket);
	close_connection(link);
}

uint32_t
fw_shared_link_connection_id(const struct fw_shared_link *link)
{
	return link->queues != NULL ? link->connections : 0;
}

struct fw_frame_pool *
fw_shared_link_frames(struct fw_shared_link *link)
{
	return &link->writer.pool;
}

bool
fw_shared_link_send(struct fw_shared_link *link, struct fw_frame *frame)
{
	TELL_SANITIZER(release);
	return fw_shared_queue_write(&link->writer, frame);
}

void
fw_shared_link_flush(struct fw_shared_link *link)
{
	fw_shared_queue_flush(&link->writer);
}

void
fw_shared_link_wake(struct fw_shared_link *link)
{
	if (fw_shared_queue_must_wake(&link->writer))
		fw_event_raise(link->wakers[!link->side]);
	fw_shared_writer_prefetch(&link->writer);
}

uint32_t
fw_shared_link_peek(struct fw_shared_link *link, const uint8_t **bytes)
{
	int length = link->queues != NULL ? fw_shared_queue_peek(&link->reader, bytes) : 0;

	if (length > 0)
		TELL_SANITIZER(acquire);
	if (fw_likely(length >= 0))
		return length;
	disconnect(link);
	return 0;
}

void
fw_shared_link_take(struct fw_shared_link *link)
{
	fw_shared_queue_take(&link->reader);
}

bool
fw_shared_link_wait(struct fw_shared_link *link)
{
	fw_shared_writer_rest(&link->writer);
	return link->queues == NULL || fw_shared_queue_wait(&link->reader);
}

void
fw_shared_link_cancel_wait(struct fw_shared_link *link)
{
	if (link->queues != NULL)
		fw_shared_queue_cancel_wait(&link->reader);
}
