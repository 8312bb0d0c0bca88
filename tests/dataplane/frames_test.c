/* SPDX-License-Identifier: Apache-2.0 */
/* Tests the pools of frames in mbufs, with DPDK started. */
#include "dataplane/eal/frames.h"

#include <linux/mempolicy.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "dataplane/eal/eal.h"
#include "dataplane/star.h"
#include "dataplane/workers/placement.h"

#define ENDS 8

static struct fw_error error;

static int
start_dpdk(FW_UNUSED void **state)
{
	struct fw_eal_request request = {.memory = 128 << 20};
	cpu_set_t chosen;

	return fw_cpus_allowed(&request.cpus, &error) || fw_eal_start(&request, &chosen, &error);
}

static void
take_frames(struct fw_frame_pool *pool, struct fw_frame **frames, uint32_t count, uint32_t length)
{
	for (uint32_t i = 0; i < count; i++) {
		frames[i] = pool->get(pool, length);
		assert_non_null(frames[i]);
		assert_int_equal((uintptr_t)(frames[i]->bytes + FW_FRAME_HEADERS) % FW_CACHE_LINE,
				 0);
		memset(frames[i]->bytes, (uint8_t)i, length);
	}
	for (uint32_t i = 0; i < count; i++) {
		assert_int_equal(frames[i]->length, length);
		assert_int_equal(frames[i]->bytes[0], (uint8_t)i);
		assert_int_equal(frames[i]->bytes[length - 1], (uint8_t)i);
	}
}

static void
full_windows_leave_room_for_acknowledgements(FW_UNUSED void **state)
{
	static struct fw_frame *small[ENDS * (255 + 1)], *large[ENDS * 85];

	for (int dma = 0; dma < 2; dma++) {
		struct fw_frame_demand demand = {.ends = ENDS, .dma = dma};
		struct fw_frame_pool *pool = fw_mbuf_frames_create(&demand, &error);

		assert_non_null(pool);
		take_frames(pool, small, FW_COUNT(small), FW_FRAME_SMALL);
		take_frames(pool, large, FW_COUNT(large), FW_FRAME_LARGE);
		fw_mbuf_frames_destroy(pool);
	}
}

static void
a_frame_is_free_when_port_and_sender_let_go(FW_UNUSED void **state)
{
	struct fw_frame_pool *pool =
		fw_mbuf_frames_create(&(struct fw_frame_demand){.ends = 1}, &error);

	for (int port_first = 0; port_first < 2; port_first++) {
		struct fw_frame *frame = pool->get(pool, 672);
		struct rte_mbuf *mbuf = fw_frame_to_mbuf(fw_frame_hold(frame));
		struct rte_mempool *mempool = mbuf->pool;

		assert_ptr_equal(rte_pktmbuf_mtod(mbuf, void *), frame->bytes);
		assert_int_equal(mbuf->pkt_len, 672);
		for (int holder = 0; holder < 2; holder++) {
			assert_int_equal(rte_mempool_avail_count(mempool),
					 mempool->populated_size - 1);
			if (holder == port_first)
				fw_frame_release(frame);
			else
				rte_pktmbuf_free(mbuf);
		}
		assert_int_equal(rte_mempool_avail_count(mempool), mempool->populated_size);
	}
	fw_mbuf_frames_destroy(pool);
}

/* No machine that this runs on has the last domain. */
static void
each_domain_has_a_pool_whether_or_not_it_has_memory(FW_UNUSED void **state)
{
	struct fw_frame_demand demand = {.ends = 1};
	struct fw_frame_pool *near = fw_mbuf_frames_create(&demand, &error), *far;
	struct fw_frame *frames[2];
	int policy = -1;

	demand.domain = FW_MOST_DOMAINS - 1;
	far = fw_mbuf_frames_create(&demand, &error);
	assert_non_null(far);
	take_frames(near, &frames[0], 1, FW_FRAME_LARGE);
	take_frames(far, &frames[1], 1, FW_FRAME_LARGE);
	if (!rte_eal_has_hugepages() &&
	    syscall(SYS_get_mempolicy, &policy, NULL, 0, frames[0]->bytes, MPOL_F_ADDR) == 0)
		assert_int_equal(policy, MPOL_PREFERRED);
	fw_mbuf_frames_destroy(near);
	fw_mbuf_frames_destroy(far);
}

static void
a_pool_stops_growing(FW_UNUSED void **state)
{
	struct fw_frame_pool *pool =
		fw_mbuf_frames_create(&(struct fw_frame_demand){.ends = 1}, &error);
	struct fw_frame *last = NULL;
	uint32_t count = 0;

	for (struct fw_frame *frame; (frame = pool->get(pool, FW_FRAME_LARGE)) != NULL;
	     last = frame)
		assert_in_range(++count, 1, 2000);
	assert_non_null(last);
	pool->put(pool, last);
	assert_ptr_equal(pool->get(pool, FW_FRAME_LARGE), last);
	fw_mbuf_frames_destroy(pool);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(full_windows_leave_room_for_acknowledgements),
		cmocka_unit_test(a_frame_is_free_when_port_and_sender_let_go),
		cmocka_unit_test(each_domain_has_a_pool_whether_or_not_it_has_memory),
		cmocka_unit_test(a_pool_stops_growing),
	};

	return cmocka_run_group_tests(tests, start_dpdk, NULL);
}
