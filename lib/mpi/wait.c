/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Shares a waiting thread's time between the switch, MPI's other traffic and other processes. It
 * runs on any thread that calls MPI.
 *
 * A pass of Open MPI's progress engine polls sockets, which would add much to a small collective.
 * So most pauses only yield. Those of an idle rank are short, so it still serves MPI promptly. It
 * does not sleep while it waits, since MPI's traffic could not wake it.
 */
#include <sched.h>

#include "base/kernel_time.h"
#include "mpi/preload.h"

#define PAUSES_PER_PASS 16
/* A long wait may well be for a rank that needs MPI's service, and a pass adds little to it. */
#define LONG_WAIT_PAUSES 64
#define LONG_WAIT_WEIGHT 4
/* On a busy CPU, a single yield can take long. */
#define PASS_INTERVAL (250 * FW_US)

static struct {
	void (*progress)(void);
	const bool *yields_when_idle;
} open_mpi;

static _Thread_local struct {
	unsigned int pauses;
	fw_time time;
} since_pass;
static _Thread_local bool is_in_own_pass;

/* MPI has no standard way to advance a request of ours, so this is Open MPI's own. */
bool
fw_mpi_join_progress_engine(int (*callback)(void))
{
	int (*add)(int (*)(void)) = dlsym(RTLD_DEFAULT, "opal_progress_register");

	open_mpi.progress = dlsym(RTLD_DEFAULT, "opal_progress");
	open_mpi.yields_when_idle = dlsym(RTLD_DEFAULT, "opal_progress_yield_when_idle");
	return add != NULL && open_mpi.progress != NULL && add(callback) == 0;
}

static bool
mpi_yields(void)
{
	return open_mpi.yields_when_idle != NULL && *open_mpi.yields_when_idle;
}

static void
serve_mpi_after(fw_time interval)
{
	const fw_time now = fw_kernel_time(CLOCK_MONOTONIC);

	if (since_pass.pauses < PAUSES_PER_PASS && now < since_pass.time + interval)
		return;
	since_pass.pauses = 0;
	since_pass.time = now;
	is_in_own_pass = true;
	open_mpi.progress();
	is_in_own_pass = false;
}

void
fw_mpi_pause(uint64_t earlier)
{
	since_pass.pauses += earlier < LONG_WAIT_PAUSES ? 1 : LONG_WAIT_WEIGHT;
	serve_mpi_after(PASS_INTERVAL);
	sched_yield();
}

/* It waits longer than a pause does, since here a pass delays a rank that has work to do. */
void
fw_mpi_serve_if_overdue(void)
{
	serve_mpi_after(2 * PASS_INTERVAL);
}

void
fw_mpi_serve(void)
{
	serve_mpi_after(0);
}

/* Open MPI may yield after a pass without events. In our own passes that is for us to decide. */
int
fw_mpi_report_pass(int ended, bool has_pending)
{
	if (is_in_own_pass)
		return ended + 1;
	if (ended == 0 && has_pending && !mpi_yields())
		sched_yield();
	return ended;
}
