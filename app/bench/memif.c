/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench memif`: `flitway run` as a process between two others, beside dpdk-testpmd, which passes
 * the same frames on without looking at them. Both have one CPU, and the peers have the others. It
 * runs on the main thread.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "bench.h"
#include "child.h"
#include "dataplane/eal/eal.h"
#include "dataplane/ports/device.h"
#include "peer.h"

#define TESTPMD "dpdk-testpmd"
/* Makes `bench memif` a peer: its ID, and then + if it has a link. */
#define ROLE "FLITWAY_BENCH_PEER"
#define PEERS 2
#define START_TIMEOUT (20 * FW_SECOND)
#define CHECK_INTERVAL (100 * FW_MS)

struct setting {
	const char *name;
	uint32_t mtu;
};

struct trial {
	const struct bench *bench;
	bool has_link;
	char *servers[PEERS], *pod;
	struct child forwarder, peers[PEERS];
};

/* The CPU at `place` among the benchmark's, or else the last. */
static int
cpu_at(const struct bench *bench, int place)
{
	int found = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE && place >= 0; cpu++) {
		if (CPU_ISSET(cpu, &bench->cpus)) {
			found = cpu;
			place--;
		}
	}
	return found;
}

static int
start_on(struct child *child, struct child_request request, int cpu, struct fw_error *error)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	request.cpus = &cpus;
	return child_start(child, &request, error);
}

/* The rings of a `memif:PATH` port. The socket is an abstract one, which leaves nothing behind. */
static char *
port_name(int peer, const char *role)
{
	return fw_format("net_memif%d,role=%s,bsize=%d,rsize=%d,socket=flitway-bench-%d-%d", peer,
			 role, FW_FRAME_LARGE, FW_MEMIF_RING_ORDER, getpid(), peer);
}

static char *
link_text(const struct trial *trial, int peer, uint32_t mtu)
{
	char *client = port_name(peer, "client");
	char *text = fw_format("{\"from\": \"gpu%d\", \"to\": \"sw0\", \"mtu\": %u,"
			       " \"ports\": {\"gpu%d\": \"%s\", \"sw0\": \"%s\"}}",
			       peer, mtu, peer, client, trial->servers[peer]);

	free(client);
	return text;
}

static void
describe_pod(struct trial *trial, uint32_t mtu)
{
	char *links[PEERS];

	for (int peer = 0; peer < PEERS; peer++) {
		trial->servers[peer] = port_name(peer, "server");
		links[peer] = link_text(trial, peer, mtu);
	}
	trial->pod =
		fw_format("{\"switches\": [{\"name\": \"sw0\"}],"
			  " \"accelerators\": [{\"name\": \"gpu[0-1]\"}], \"links\": [%s, %s]}",
			  links[0], links[1]);
	free(links[0]);
	free(links[1]);
}

static int
start_switch(struct trial *trial, struct fw_error *error)
{
	const char *const words[] = {CHILD_FLITWAY, "run", "-", "--node", "sw0", NULL};

	return start_on(&trial->forwarder, (struct child_request){words, .input = trial->pod},
			cpu_at(trial->bench, 0), error);
}

/* Its first lcore only waits for a key. A small pool stays in the cache. */
static int
start_testpmd(struct trial *trial, struct fw_error *error)
{
	const int cpu = cpu_at(trial->bench, 0);
	char *lcores = fw_format("--lcores=0@%d,1@%d", cpu, cpu);
	char *size = fw_format("--mbuf-size=%d", FW_FRAME_LARGE + 128);
	const char *const words[] = {TESTPMD,
				     lcores,
				     "--no-huge",
				     "-m128",
				     "--no-pci",
				     "--no-shconf",
				     "--no-telemetry",
				     "--vdev",
				     trial->servers[0],
				     "--vdev",
				     trial->servers[1],
				     "--",
				     "--forward-mode=io",
				     size,
				     "--total-num-mbufs=2048",
				     "--no-mlockall",
				     "--disable-link-check",
				     NULL};
	const int status =
		start_on(&trial->forwarder,
			 (struct child_request){
				 words, .setting = "RUNTIME_DIRECTORY=" FW_NO_RUNTIME_DIRECTORY},
			 cpu, error);

	free(lcores);
	free(size);
	return status;
}

static int
start_peer(struct trial *trial, int peer, struct fw_error *error)
{
	char *duration = fw_format("%" PRIu64 "ns", trial->bench->duration);
	char *role = fw_format(ROLE "=%d%s", peer, trial->has_link ? "+" : "");
	const char *const words[] = {CHILD_FLITWAY, "bench", "memif", "--duration", duration, NULL};
	const int status = start_on(
		&trial->peers[peer],
		(struct child_request){words, .input = trial->pod, .setting = role, .talks = true},
		cpu_at(trial->bench, 1 + peer), error);

	free(duration);
	free(role);
	return status;
}

static int
check_all(struct trial *trial, struct fw_error *error)
{
	return child_check(&trial->forwarder, error) || child_check(&trial->peers[0], error) ||
			       child_check(&trial->peers[1], error)
		       ? -1
		       : 0;
}

/* Adds up what the peers say next. */
static int
hear_peers(struct trial *trial, double *gbps, struct fw_error *error)
{
	fw_time left = START_TIMEOUT + trial->bench->duration;

	*gbps = 0;
	for (struct child *peer = trial->peers; peer < trial->peers + PEERS; peer++) {
		double share;

		for (; child_read(peer, &share, sizeof(share), CHECK_INTERVAL, error) < 0;
		     left -= CHECK_INTERVAL) {
			if (peer->id == 0 || check_all(trial, error) < 0 || left <= CHECK_INTERVAL)
				return -1;
		}
		*gbps += share;
	}
	return check_all(trial, error);
}

static int
conduct(struct trial *trial, double *gbps, struct fw_error *error)
{
	if ((trial->has_link ? start_switch : start_testpmd)(trial, error) ||
	    start_peer(trial, 0, error) || start_peer(trial, 1, error) ||
	    (trial->has_link && hear_peers(trial, gbps, error)))
		return -1;
	for (int peer = 0; trial->has_link && peer < PEERS; peer++)
		kill(trial->peers[peer].id, SIGUSR1);
	return hear_peers(trial, gbps, error);
}

static int
measure(struct trial trial, const struct setting *setting, double *gbps, struct fw_error *error)
{
	int status;

	describe_pod(&trial, setting->mtu);
	status = conduct(&trial, gbps, error);
	child_kill(&trial.forwarder);
	for (int peer = 0; peer < PEERS; peer++) {
		child_kill(&trial.peers[peer]);
		free(trial.servers[peer]);
	}
	free(trial.pod);
	return status;
}

static int
measure_switch(const struct bench *bench, const void *setting, double *gbps, struct fw_error *error)
{
	return measure((struct trial){bench, .has_link = true}, setting, gbps, error);
}

static int
measure_testpmd(const struct bench *bench, const void *setting, double *gbps,
		struct fw_error *error)
{
	return measure((struct trial){bench, .has_link = false}, setting, gbps, error);
}

static const char *
what_is_missing(const struct bench *bench)
{
	if (CPU_COUNT(&bench->cpus) < 2)
		return "it needs two CPUs";
	if (!child_exists(TESTPMD, "--help"))
		return "its baseline, " TESTPMD ", is not installed (Debian has it in dpdk-dev)";
	return NULL;
}

int
bench_memif(struct bench *bench, struct fw_error *error)
{
	static const struct setting settings[] = {{"memif", 9000}, {"memif/mtu-1500", 1500}};
	const char *role = getenv(ROLE), *missing;

	if (role != NULL && role[0] != '\0')
		return peer_run(
			&(struct peer_request){role[0] == '1', role[1] == '+', bench->duration},
			error);
	if ((missing = what_is_missing(bench)) != NULL)
		return bench_leave_out(bench, "memif", missing, error);
	for (size_t index = 0; index < (bench_is_named(bench) ? FW_COUNT(settings) : 1); index++) {
		const struct bench_case item = {
			.name = settings[index].name,
			.unit = "Gb/s",
			.baseline = "whole frames through " TESTPMD,
			.measure = measure_switch,
			.measure_baseline = measure_testpmd,
			.context = &settings[index],
		};

		if (bench_compare(bench, &item, error) < 0)
			return -1;
	}
	return 0;
}
