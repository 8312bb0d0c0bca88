/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/sim.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/timers.h"

/* About a hundredth of a second of real time. */
#define STEPS_PER_CHECK_IN 8192

/* A station's place in the queue. The director's is after them all, so it sees a whole instant. */
struct runner {
	struct fw_sim *sim;
	uint32_t index;
};

struct fw_sim {
	struct fw_fabric *fabric;
	struct fw_frame_pool *frames;
	struct runner *runners;
	struct fw_timers timers;
	fw_time now;
};

static void
wake_station(struct fw_station *station)
{
	const struct runner *runner = station->runner;

	fw_timers_advance(&runner->sim->timers, runner->index, runner->sim->now);
}

static void
wake_director(struct fw_fabric *fabric)
{
	struct fw_sim *sim = fabric->runner;

	fw_timers_advance(&sim->timers, fabric->station_count, sim->now);
}

static void
send(struct fw_end *end, struct fw_frame *frame, fw_time departs)
{
	const struct runner *receiver;

	if (end->peer == NULL) {
		fw_frame_release(frame);
		return;
	}
	receiver = end->peer->station->runner;
	/* With no rate and no delay, endless traffic would keep the clock from ever moving. */
	departs = FW_MAX(departs, receiver->sim->now + 1);
	fw_timers_advance(&receiver->sim->timers, receiver->index,
			  fw_end_expect(end->peer, frame, departs));
}

struct fw_sim *
fw_sim_create(struct fw_fabric *fabric)
{
	struct fw_sim *sim = fw_calloc(1, sizeof(*sim));

	sim->fabric = fabric;
	sim->frames = fw_heap_frames_create();
	sim->runners = fw_calloc(fabric->station_count, sizeof(*sim->runners));
	fw_timers_init(&sim->timers, fabric->station_count + 1);
	fabric->runner = sim;
	fabric->wake = wake_director;
	wake_director(fabric);
	for (uint32_t index = 0; index < fabric->station_count; index++) {
		struct fw_station *station = fabric->stations[index];

		sim->runners[index] = (struct runner){sim, index};
		station->runner = &sim->runners[index];
		station->wake = wake_station;
		wake_station(station);
		for (uint32_t end = 0; end < station->end_count; end++) {
			station->ends[end]->send = send;
			station->ends[end]->port.frames = sim->frames;
		}
	}
	return sim;
}

void
fw_sim_destroy(struct fw_sim *sim)
{
	if (sim == NULL)
		return;
	fw_timers_free(&sim->timers);
	fw_heap_frames_destroy(sim->frames);
	free(sim->runners);
	free(sim);
}

static void
step(struct fw_sim *sim)
{
	const struct fw_timer timer = fw_timers_first(&sim->timers);
	struct fw_fabric *fabric = sim->fabric;
	fw_time due;

	sim->now = FW_MAX(sim->now, timer.due);
	fw_timers_set(&sim->timers, timer.owner, FW_NEVER);
	due = timer.owner < fabric->station_count
		      ? fw_station_poll(fabric->stations[timer.owner], sim->now)
		      : fw_fabric_tend(fabric, sim->now);
	fw_timers_advance(&sim->timers, timer.owner, FW_MAX(due, sim->now));
}

static bool
can_step(const struct fw_sim *sim, fw_time until)
{
	return !fw_fabric_is_over(sim->fabric) && fw_timers_first(&sim->timers).due < until;
}

bool
fw_sim_advance(struct fw_sim *sim, fw_time until)
{
	while (can_step(sim, until))
		step(sim);
	return fw_fabric_is_over(sim->fabric);
}

void
fw_sim_run(struct fw_sim *sim, struct fw_supervisor *supervisor)
{
	for (uint64_t steps = 0; can_step(sim, FW_NEVER); steps++) {
		step(sim);
		if (supervisor != NULL && steps % STEPS_PER_CHECK_IN == 0 &&
		    supervisor->check_in(supervisor, sim->fabric, sim->now))
			fw_fabric_stop(sim->fabric, sim->now);
	}
	fw_fabric_conclude(sim->fabric, sim->now);
}

void
fw_sim_linger(struct fw_sim *sim, fw_time time)
{
	const fw_time until = sim->now + time;

	for (struct fw_timer timer; (timer = fw_timers_first(&sim->timers)).due < until;) {
		if (timer.owner == sim->fabric->station_count)
			fw_timers_set(&sim->timers, timer.owner, FW_NEVER);
		else
			step(sim);
	}
	sim->now = until;
}

fw_time
fw_sim_now(const struct fw_sim *sim)
{
	return sim->now;
}
