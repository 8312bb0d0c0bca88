/* SPDX-License-Identifier: Apache-2.0 */
/* Tests how the ends of a shared-memory link connect, with both on one thread. */
#include "dataplane/shm/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/frame.h"
#include "dataplane/star.h"

enum {
	FRAMES_TAG = 2
}; /* plus the side. A socket's tag is the side alone */

static struct fw_rendezvous rendezvous;
static struct fw_shared_link *ends[2];
static struct fw_frame_pool *spare;
static unsigned int refusals;
static struct fw_error error;
static int epoll;

static int
set_up(FW_UNUSED void **state)
{
	char instance[32];

	snprintf(instance, sizeof(instance), "test-%d", getpid());
	setenv("FLITWAY_INSTANCE", instance, 1);
	unsetenv("FLITWAY_SOCKETS");
	epoll = epoll_create1(0);
	spare = fw_heap_frames_create();
	refusals = 0;
	return fw_rendezvous_init(&rendezvous, &star_of(1, 1)->pod, &error);
}

static void
open_end(unsigned int side)
{
	const struct fw_shared_events events = {epoll, FRAMES_TAG + side, side};

	ends[side] = fw_shared_link_open(&rendezvous, "gpu0:sw0", side, &events, spare, &error);
	assert_non_null(ends[side]);
}

static void
close_end(unsigned int side)
{
	fw_shared_link_close(ends[side]);
	ends[side] = NULL;
}

static int
tear_down(FW_UNUSED void **state)
{
	close_end(0);
	close_end(1);
	fw_heap_frames_destroy(spare);
	return close(epoll);
}

/* Acts on events only, as an owner does. Bit n of the result: side n was told of frames. */
static unsigned int
settle(void)
{
	struct epoll_event event;
	unsigned int told = 0;

	for (int i = 0; i < 16 && epoll_wait(epoll, &event, 1, 0) == 1; i++) {
		if (event.data.u64 >= FRAMES_TAG)
			told |= 1U << (event.data.u64 - FRAMES_TAG);
		else
			refusals += !fw_shared_link_service(ends[event.data.u64]);
	}
	return told;
}

static struct fw_frame *
hello(unsigned int side)
{
	return fw_frame_copy(fw_shared_link_frames(ends[side]), (const uint8_t *)"hello", 6);
}

static void
say(unsigned int side)
{
	assert_true(fw_shared_link_send(ends[side], hello(side)));
	fw_shared_link_flush(ends[side]);
	fw_shared_link_wake(ends[side]);
}

static void
assert_heard(unsigned int side)
{
	const uint8_t *bytes;

	assert_int_equal(fw_shared_link_peek(ends[side], &bytes), 6);
	assert_string_equal(bytes, "hello");
	fw_shared_link_take(ends[side]);
	assert_int_equal(fw_shared_link_peek(ends[side], &bytes), 0);
}

static void
assert_joined(void)
{
	settle();
	for (unsigned int side = 0; side < 2; side++) {
		assert_true(fw_shared_link_wait(ends[side]));
		say(!side);
		assert_int_equal(settle(), 1U << side);
		assert_heard(side);
	}
}

static void
ends_connect_in_any_order_and_again(FW_UNUSED void **state)
{
	for (unsigned int first = 0; first < 2; first++) {
		open_end(first);
		assert_false(fw_shared_link_send(ends[first], hello(first)));
		for (uint32_t connection_id = 1; connection_id <= 4; connection_id++) {
			open_end(!first);
			assert_joined();
			assert_int_equal(fw_shared_link_connection_id(ends[first]), connection_id);
			close_end(!first);
			/* Every other time, the peer is back before its going was seen. */
			if (connection_id % 2 == 0) {
				settle();
				assert_int_equal(fw_shared_link_connection_id(ends[first]), 0);
			}
		}
		close_end(first);
	}
	assert_int_equal(refusals, 0);
}

static void
last_frames_outlive_their_sender(FW_UNUSED void **state)
{
	open_end(0);
	open_end(1);
	assert_joined();
	say(0);
	close_end(0);
	settle();
	assert_heard(1);
	settle();
	assert_int_equal(fw_shared_link_connection_id(ends[1]), 0);
}

static void
a_held_frame_outlives_the_peer(FW_UNUSED void **state)
{
	struct fw_frame *held;

	open_end(0);
	open_end(1);
	assert_joined();
	held = hello(0);
	close_end(1);
	settle();
	open_end(1);
	assert_joined();
	assert_true(fw_shared_link_send(ends[0], held));
	fw_shared_link_flush(ends[0]);
	assert_heard(1);
}

static bool
is_resident(uint8_t *byte)
{
	unsigned char state;

	assert_int_equal(mincore(byte - (uintptr_t)byte % getpagesize(), 1, &state), 0);
	return state & 1;
}

static void
keep_alive(void)
{
	for (int i = 0; i < 40; i++)
		assert_joined();
}

static void
an_idle_link_frees_the_memory_that_no_frame_holds(FW_UNUSED void **state)
{
	struct fw_frame_pool *pool;
	struct fw_frame *large;
	uint8_t *bytes;

	open_end(0);
	open_end(1);
	assert_joined();
	pool = fw_shared_link_frames(ends[0]);
	large = pool->get(pool, FW_FRAME_LARGE);
	bytes = large->bytes;
	*bytes = 7;
	keep_alive();
	assert_true(is_resident(bytes));
	assert_int_equal(*bytes, 7);
	fw_frame_release(large);
	keep_alive();
	assert_false(is_resident(bytes));
}

/* Offers side 1 no memory, and returns the length of its answer. */
static ssize_t
offer(const char text[15])
{
	struct fw_address address = fw_rendezvous_address(&rendezvous, "link gpu0:sw0 1");
	int caller = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	char answer[32];
	ssize_t length;

	assert_int_equal(connect(caller, (struct sockaddr *)&address.name, address.length), 0);
	assert_int_equal(send(caller, text, 15, 0), 15);
	settle();
	assert_int_equal(fw_shared_link_connection_id(ends[1]), 0);
	length = recv(caller, answer, sizeof(answer), MSG_DONTWAIT);
	close(caller);
	return length;
}

static void
an_offer_without_memory_is_refused(FW_UNUSED void **state)
{
	open_end(1);
	assert_int_equal(offer("flitway link 2"), 0);
	assert_int_equal(refusals, 0);
	open_end(0);
	assert_joined();
}

static void
either_side_reports_another_version(FW_UNUSED void **state)
{
	struct fw_address address = fw_rendezvous_address(&rendezvous, "link gpu0:sw0 1");
	struct fw_claim listener;
	char text[32];
	int accepted;

	open_end(1);
	assert_int_equal(offer("flitway link 1"), 15);
	assert_int_equal(refusals, 1);
	close_end(1);

	assert_int_equal(fw_claim_take(&listener, &address), 0);
	assert_int_equal(listen(listener.socket, 1), 0);
	open_end(0);
	accepted = accept(listener.socket, NULL, NULL);
	assert_int_equal(recv(accepted, text, sizeof(text), 0), 15);
	assert_int_equal(send(accepted, "flitway link 3", 15, 0), 15);
	close(accepted);
	fw_claim_release(&listener);
	settle();
	assert_int_equal(refusals, 2);
	assert_int_equal(fw_shared_link_connection_id(ends[0]), 0);
}

static void
a_node_is_claimed_once(FW_UNUSED void **state)
{
	char directory[] = "/tmp/flitway-test-XXXXXX";
	struct fw_claim first, second;

	assert_non_null(mkdtemp(directory));
	for (int in_files = 0; in_files < 2; in_files++) {
		rendezvous.directory = in_files ? directory : NULL;
		assert_int_equal(fw_claim_node(&first, &rendezvous, "sw0", &error), 0);
		assert_int_equal(fw_claim_node(&second, &rendezvous, "sw0", &error), -1);
		assert_mentions(error.text, "sw0 is already running");
		close(first.socket); /* as when its process is killed */
		assert_int_equal(fw_claim_node(&second, &rendezvous, "sw0", &error), 0);
		fw_claim_release(&second);
	}
	assert_int_equal(rmdir(directory), 0);
}

static uint64_t
key_of(const struct star *star)
{
	struct fw_rendezvous other;

	assert_int_equal(fw_rendezvous_init(&other, &star->pod, &error), 0);
	return other.pod_key;
}

static void
only_shape_and_instance_name_a_pod(FW_UNUSED void **state)
{
	struct star *star = star_of(1, 2);

	star->links[0].credits = 7;
	star->links[0].mtu = 1500;
	assert_int_equal(key_of(star), rendezvous.pod_key);
	assert_int_not_equal(key_of(star_of(2, 1)), rendezvous.pod_key);
	setenv("FLITWAY_INSTANCE", "another", 1);
	assert_int_not_equal(key_of(star_of(1, 1)), rendezvous.pod_key);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(ends_connect_in_any_order_and_again, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(last_frames_outlive_their_sender, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(an_offer_without_memory_is_refused, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_held_frame_outlives_the_peer, set_up, tear_down),
		cmocka_unit_test_setup_teardown(an_idle_link_frees_the_memory_that_no_frame_holds,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(either_side_reports_another_version, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_node_is_claimed_once, set_up, tear_down),
		cmocka_unit_test_setup_teardown(only_shape_and_instance_name_a_pod, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
