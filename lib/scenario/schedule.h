/* SPDX-License-Identifier: Apache-2.0 */
/* How far each workload has got in the whole pod, and the orders that move it on in this process.
 */
#pragma once

#include "runtime/peers.h"
#include "workload/plan.h"

enum fw_item_state {
	FW_ITEM_WAITING, /* for the workload that it comes after */
	FW_ITEM_PREPARING,
	FW_ITEM_STARTED,
};

struct fw_agenda_item {
	enum fw_item_state state;
	uint32_t unprepared; /* accelerators */
	uint32_t unfinished; /* senders */
	fw_time finished_at;
	uint32_t lost;	   /* the first sender that was given up before its end, or FW_NONE */
	bool cut_short;	   /* by a stop, before it had finished */
	uint8_t *progress; /* enum fw_progress, by accelerator. It never goes back */
};

struct fw_agenda {
	struct fw_peer_listener listener;
	const struct fw_pod *pod;
	const struct fw_plan *plans;
	struct fw_peers *peers;
	struct fw_context **context_of; /* by accelerator; NULL if it is not here */
	struct fw_agenda_item *items;
	fw_time *left_at;	  /* by accelerator; FW_NEVER unless it was heard of and has gone */
	bool *given_up;		  /* by accelerator */
	uint32_t unfinished;	  /* workloads */
	uint32_t local_senders;	  /* that have started and not finished */
	uint32_t local_preparing; /* tasks */
	bool stopped;
};

void fw_agenda_init(struct fw_agenda *agenda, struct fw_runtime *runtime,
		    const struct fw_plan *plans);
void fw_agenda_free(struct fw_agenda *agenda);

/* An accelerator of this process has answered an order. */
void fw_agenda_note(struct fw_agenda *agenda, uint32_t accelerator, uint32_t workload,
		    enum fw_progress progress, fw_time now);

/* Whether every workload that comes after no other could start, but for cut-off accelerators. */
bool fw_agenda_is_prepared(const struct fw_agenda *agenda);

/* Gives the orders that are due, and returns when more are. Until `epoch` is set, none starts. */
fw_time fw_agenda_advance(struct fw_agenda *agenda, fw_time epoch, fw_time now);

void fw_agenda_stop(struct fw_agenda *agenda, fw_time now);

/* The accelerator is dead. It gets no more orders, and the workloads go on without it. */
void fw_agenda_give_up(struct fw_agenda *agenda, uint32_t accelerator, fw_time now);

/* Whether only collectives need the accelerator. Their members notice its loss by themselves. */
bool fw_agenda_can_give_up(const struct fw_agenda *agenda, uint32_t accelerator);

/* Whether an unfinished workload cannot do without the accelerator. */
bool fw_agenda_needs(const struct fw_agenda *agenda, uint32_t accelerator);

/* Whether it is in another process, and a workload that comes after no other still waits for it. */
bool fw_agenda_is_unheard_of(const struct fw_agenda *agenda, uint32_t accelerator);

/* Whether a workload that is being prepared still waits for the accelerator. */
bool fw_agenda_awaits(const struct fw_agenda *agenda, uint32_t accelerator);
