/* SPDX-License-Identifier: Apache-2.0 */
/* Hands out frames from mempools that grow on demand, on any thread. */
#include "dataplane/eal/frames.h"

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "base/alloc.h"
#include "dataplane/eal/eal.h"
#include "dataplane/ports/device.h"
#include "dataplane/workers/pipe.h"
#include "dataplane/workers/placement.h"

#define PRIVATE_BYTES FW_CACHE_LINE
#define CHUNK_BYTES ((size_t)2 << 20)
#define CACHED_FRAMES 256
/* A core's cache may hold half as much again before it gives any back. */
#define MOST_CACHED_FRAMES (CACHED_FRAMES * 3 / 2)

/* An mbuf's private area. A frame that no driver sees never touches the rest of the mbuf. */
struct mbuf_frame {
	struct fw_frame frame;
	struct rte_mempool *mempool;
	bool has_been_sent;
};

_Static_assert(sizeof(struct mbuf_frame) <= PRIVATE_BYTES, "a frame fits the mbuf's private area");

static const struct size {
	const char *name;
	uint32_t bytes;
	uint32_t window; /* the most frames of this size that 255 unacknowledged flits make */
} sizes[] = {
	{"fw_small", FW_FRAME_SMALL, 255},
	{"fw_large", FW_FRAME_LARGE, 255 / 3},
};

struct mbuf_pool {
	struct fw_frame_pool pool;
	struct rte_mempool *mempools[FW_COUNT(sizes)];
	unsigned int domain;
	pthread_mutex_t growing;
};

static uint32_t
element_bytes(const struct size *size)
{
	return sizeof(struct rte_mbuf) + PRIVATE_BYTES + FW_CACHE_LINE + size->bytes;
}

/*
 * Only replay buffers keep frames until something else has been sent. All other holders let go by
 * themselves. So with room for every window and more, an acknowledgement always gets a frame.
 */
static uint32_t
capacity(const struct fw_frame_demand *demand, const struct size *size)
{
	uint32_t under_way = demand->dma ? FW_BURST : FW_PIPE_SLOTS;
	uint32_t caches = FW_MIN(demand->threads + 1, RTE_MAX_LCORE);

	return demand->ends * (size->window + under_way) + demand->queues * FW_DEVICE_DESCRIPTORS +
	       caches * MOST_CACHED_FRAMES;
}

size_t
fw_mbuf_frames_memory(const struct fw_frame_demand *demand)
{
	size_t total = 0;

	for (const struct size *size = sizes; size < sizes + FW_COUNT(sizes); size++) {
		size_t count = capacity(demand, size);

		total += rte_align32pow2(count + 1) * sizeof(void *);
		if (demand->dma)
			total += count * rte_mempool_calc_obj_size(element_bytes(size), 0, NULL);
	}
	return total;
}

static void
free_dpdk_chunk(FW_UNUSED struct rte_mempool_memhdr *header, void *chunk)
{
	rte_free(chunk);
}

static void
free_plain_chunk(FW_UNUSED struct rte_mempool_memhdr *header, void *chunk)
{
	fw_unreserve(chunk, CHUNK_BYTES);
}

/* Has whole pages, which are yet to be touched, come from the domain while it has any. */
static void
prefer_domain(void *chunk, unsigned int domain)
{
	const unsigned long mask = 1UL << domain;

	/* Only a wish, so a refusal is no error. The kernel takes one bit fewer than it is told. */
	syscall(SYS_mbind, chunk, CHUNK_BYTES, MPOL_PREFERRED, &mask, FW_MOST_DOMAINS + 1, 0);
}

/* Adds zeroed memory: hugepages while there are any. */
static bool
add_chunk(struct rte_mempool *mempool, unsigned int domain)
{
	rte_mempool_memchunk_free_cb_t *free_chunk = free_dpdk_chunk;
	struct fw_error ignored;
	char *chunk;

	if (mempool->populated_size == mempool->size)
		return false;
	chunk = rte_eal_has_hugepages() ? rte_zmalloc_socket(NULL, CHUNK_BYTES, 0, (int)domain)
					: NULL;
	if (chunk == NULL) {
		free_chunk = free_plain_chunk;
		chunk = fw_reserve(CHUNK_BYTES, &ignored);
		if (chunk == NULL)
			return false;
		madvise(chunk, CHUNK_BYTES, MADV_HUGEPAGE);
		prefer_domain(chunk, domain);
	}
	if (rte_mempool_populate_iova(mempool, chunk, RTE_BAD_IOVA, CHUNK_BYTES, free_chunk,
				      chunk) > 0)
		return true;
	free_chunk(NULL, chunk);
	return false;
}

static __attribute__((noinline)) void *
grow_and_get(struct mbuf_pool *pool, struct rte_mempool *mempool)
{
	void *object = NULL;

	pthread_mutex_lock(&pool->growing);
	while (rte_mempool_get(mempool, &object) < 0 && add_chunk(mempool, pool->domain))
		continue;
	pthread_mutex_unlock(&pool->growing);
	return object;
}

static struct rte_mbuf *
mbuf_of(struct fw_frame *frame)
{
	return (struct rte_mbuf *)frame - 1;
}

static struct fw_frame *
get_frame(struct fw_frame_pool *frames, uint32_t length)
{
	struct mbuf_pool *pool = FW_CONTAINER(frames, struct mbuf_pool, pool);
	struct rte_mempool *mempool = pool->mempools[length > FW_FRAME_SMALL];
	struct mbuf_frame *own;
	void *object;

	if (fw_unlikely(rte_mempool_get(mempool, &object) < 0)) {
		object = grow_and_get(pool, mempool);
		if (object == NULL)
			return NULL;
	}
	own = (struct mbuf_frame *)((struct rte_mbuf *)object + 1);
	*own = (struct mbuf_frame){
		{(uint8_t *)own + PRIVATE_BYTES + FW_FRAME_HEADROOM, length, 1, frames},
		mempool,
		false};
	return &own->frame;
}

static void
put_frame(FW_UNUSED struct fw_frame_pool *frames, struct fw_frame *frame)
{
	const struct mbuf_frame *own = FW_CONTAINER(frame, struct mbuf_frame, frame);

	if (own->has_been_sent)
		rte_pktmbuf_free_seg(mbuf_of(frame));
	else
		rte_mempool_put(own->mempool, mbuf_of(frame));
}

struct rte_mbuf *
fw_frame_to_mbuf(struct fw_frame *frame)
{
	struct mbuf_frame *own = FW_CONTAINER(frame, struct mbuf_frame, frame);
	struct rte_mbuf *mbuf = mbuf_of(frame);

	/* A later chunk's objects are in the pool before they could be set up. */
	if (fw_unlikely(mbuf->pool == NULL))
		rte_pktmbuf_init(own->mempool, NULL, mbuf, 0);
	own->has_been_sent = true;
	mbuf->data_off = FW_FRAME_HEADROOM;
	mbuf->data_len = frame->length;
	mbuf->pkt_len = frame->length;
	rte_mbuf_refcnt_update(mbuf, 1);
	fw_frame_release(frame);
	return mbuf;
}

static struct rte_mempool *
create_mempool(const struct fw_frame_demand *demand, const struct size *size, int socket)
{
	char *name = fw_format("%s_%u", size->name, demand->domain);
	struct rte_pktmbuf_pool_private layout = {
		.mbuf_data_room_size = FW_CACHE_LINE + size->bytes,
		.mbuf_priv_size = PRIVATE_BYTES,
	};
	struct rte_mempool *mempool = rte_mempool_create_empty(
		name, capacity(demand, size), element_bytes(size), CACHED_FRAMES, sizeof(layout),
		socket, demand->dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);

	free(name);
	if (mempool == NULL)
		return NULL;
	rte_pktmbuf_pool_init(mempool, &layout);
	/* Drivers map a pool once, whole. Any pool needs a first chunk, which brings its ring. */
	if (demand->dma ? rte_mempool_populate_default(mempool) < 0
			: !add_chunk(mempool, demand->domain)) {
		rte_mempool_free(mempool);
		return NULL;
	}
	rte_mempool_obj_iter(mempool, rte_pktmbuf_init, NULL);
	return mempool;
}

struct fw_frame_pool *
fw_mbuf_frames_create(const struct fw_frame_demand *demand, struct fw_error *error)
{
	struct mbuf_pool *pool = fw_calloc(1, sizeof(*pool));

	pool->pool = (struct fw_frame_pool){get_frame, put_frame};
	pool->domain = demand->domain;
	pthread_mutex_init(&pool->growing, NULL);
	for (size_t i = 0; i < FW_COUNT(sizes); i++) {
		pool->mempools[i] = create_mempool(demand, &sizes[i], (int)demand->domain);
		/* The domain may have no hugepages. */
		if (pool->mempools[i] == NULL)
			pool->mempools[i] = create_mempool(demand, &sizes[i], SOCKET_ID_ANY);
		if (pool->mempools[i] == NULL) {
			fw_fail(error, "cannot make a pool of frames: %s; " FW_MEMORY_ADVICE,
				rte_strerror(rte_errno));
			fw_mbuf_frames_destroy(&pool->pool);
			return NULL;
		}
	}
	return &pool->pool;
}

void
fw_mbuf_frames_destroy(struct fw_frame_pool *frames)
{
	struct mbuf_pool *pool = FW_CONTAINER(frames, struct mbuf_pool, pool);

	for (size_t i = 0; i < FW_COUNT(sizes); i++)
		rte_mempool_free(pool->mempools[i]);
	pthread_mutex_destroy(&pool->growing);
	free(pool);
}
