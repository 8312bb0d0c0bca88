/* SPDX-License-Identifier: Apache-2.0 */
/* Collects a doorbell's notifications and sleeps on it, on the thread that owns it. */
#include "dataplane/workers/doorbell.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/alloc.h"

int
fw_doorbell_init(struct fw_doorbell *doorbell, uint32_t count, struct fw_error *error)
{
	uint32_t word_count = count / 64 + 1;

	/* In one block, so that a few hundred IDs are one cache line. */
	doorbell->summary_count = word_count / 64 + 1;
	doorbell->summary = fw_calloc(doorbell->summary_count + word_count, sizeof(uint64_t));
	doorbell->words = doorbell->summary + doorbell->summary_count;
	atomic_init(&doorbell->sleeping, false);
	doorbell->event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (doorbell->event < 0)
		return fw_fail(error, "cannot make an eventfd: %s", strerror(errno));
	return 0;
}

void
fw_doorbell_free(struct fw_doorbell *doorbell)
{
	if (doorbell->summary != NULL)
		fw_close(&doorbell->event);
	free(doorbell->summary);
}

uint32_t
fw_doorbell_take(struct fw_doorbell *doorbell, uint32_t *notified)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < doorbell->summary_count; i++) {
		if (atomic_load(&doorbell->summary[i]) == 0)
			continue;
		for (uint64_t words = atomic_exchange(&doorbell->summary[i], 0); words != 0;
		     words &= words - 1) {
			uint32_t word = i * 64 + __builtin_ctzll(words);

			for (uint64_t bits = atomic_exchange(&doorbell->words[word], 0); bits != 0;
			     bits &= bits - 1)
				notified[count++] = word * 64 + __builtin_ctzll(bits);
		}
	}
	return count;
}

bool
fw_doorbell_is_pending(const struct fw_doorbell *doorbell)
{
	for (uint32_t i = 0; i < doorbell->summary_count; i++) {
		if (atomic_load(&doorbell->summary[i]) != 0)
			return true;
	}
	return false;
}

bool
fw_doorbell_wait(struct fw_doorbell *doorbell, int other, fw_time timeout)
{
	const struct timespec span = {timeout / FW_SECOND, timeout % FW_SECOND};
	struct pollfd wanted[] = {{.fd = doorbell->event, .events = POLLIN},
				  {.fd = other, .events = POLLIN}};
	bool interrupted = false;
	eventfd_t raised;

	atomic_store(&doorbell->sleeping, true);
	if (!fw_doorbell_is_pending(doorbell))
		interrupted = ppoll(wanted, FW_COUNT(wanted), &span, NULL) < 0 && errno == EINTR;
	atomic_store(&doorbell->sleeping, false);
	if (wanted[0].revents != 0)
		eventfd_read(doorbell->event, &raised);
	return !interrupted;
}
