/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How small calls end (lib/inc/member/small.c): one that has succeeded at a survivor fails at no
 * other, and its result can be had for as long as one lacks it.
 *
 * A call is an all-reduce, or a broadcast from member 0. An attempt may lose the result on its way
 * to any member, and any END. A member may die, cancel, or leave after its last call. One that gives
 * a call up has asked the others first, and each has answered after whatever was on its way to it.
 * A member may also time out at any moment, so that the call ends differently at different members.
 * Then no call may succeed whose members differ in which earlier calls have failed.
 *
 * An assertion must fail with each of these:
 *   NO_COPY        a member keeps no result
 *   NO_ASKING      it gives up without asking the others
 *   NO_HANDOVER    it leaves without sending what it has kept
 *   FREES_SOONER   it frees a result as if no root could be ahead
 *   PASSES_OPEN    a root does not wait, although an earlier call of its is open
 *   NO_WARNING     a root does not wait, although it has been asked for the call
 *   LEAF_DECIDES   a cancellation fails a neighbour, without the top's consent
 *   NO_HISTORY     the top combines calls without comparing their histories
 *   TRUSTS_ROOT    a member takes a result from another without comparing their histories
 */
#define N 3	/* the most members */
#define CALLS 5 /* the most */
#define AHEAD 2 /* FW_MAX_COLLECTIVES: a member that keeps so many results waits for the END */

#ifdef FREES_SOONER
#define DONE_CALLS span
#else
#define DONE_CALLS (span + AHEAD)
#endif

/* By call, each a set of members. */
byte open[CALLS], fetching[CALLS], done[CALLS], failed[CALLS], cancelled[CALLS];
byte timed_out[CALLS]; /* or have been told that they are out of step */
byte whole[CALLS];    /* they have received the result */
byte kept[CALLS];     /* they have ended the call, and can send the result */
byte joined[CALLS];   /* the present attempt */
byte on_way[CALLS];   /* the top has sent them the result */
byte repeats[CALLS];  /* they began it when the call before had failed */
bool is_sent[CALLS];  /* the top has, in the present attempt */
bool is_given[CALLS]; /* a member that left has sent it to all */
bool is_broadcast[CALLS];

byte next[N], dead, left;

/* The bounds of one search. */
byte members, calls, losses, deaths, cancellations, timeouts;
byte span = 2; /* no call begins while one is open that is so many before it */

hidden byte i, held;

#define ME (1 << m)
#define ALL ((1 << members) - 1)
#define PRESENT (ALL & ~dead & ~left)
/* One that leaves says which calls have succeeded. */
#define KNOWS(call) ((done[call] | fetching[call]) & ~dead)

/* The members at which a call has failed, for whatever reason. */
#define LOST_AT(call) (failed[call] | cancelled[call] | timed_out[call])
/* Whether a set of members agree on the earlier calls. No search with failures has more than three. */
#define AGREE_ON(call, set) ((call) >= c || (LOST_AT(call) & (set)) == 0 || (LOST_AT(call) & (set)) == (set))
#define IN_STEP(set) (AGREE_ON(0, set) && AGREE_ON(1, set))

#ifdef NO_HISTORY
#define MAY_COMBINE true
#else
#define MAY_COMBINE IN_STEP(ALL)
#endif

/* The top has compared all but a root that has not waited. */
#ifdef TRUSTS_ROOT
#define MAY_TAKE true
#else
#define MAY_TAKE (!is_broadcast[c] || IN_STEP(ME | 1))
#endif

inline count_kept()
{
	held = 0;
	for (i : 0 .. calls - 1) {
		held = held + (kept[i] >> m & 1)
	}
}

inline succeed()
{
	open[c] = open[c] & ~ME;
	fetching[c] = fetching[c] & ~ME;
	whole[c] = whole[c] | ME;
	done[c] = done[c] | ME;
#ifndef NO_COPY
	kept[c] = kept[c] | ME;
#endif
	for (i : 0 .. c - DONE_CALLS) {
		kept[i] = kept[i] & ~ME
	}
}

#ifdef PASSES_OPEN
#define HAS_PASSED(call) (!(failed[call] & ME))
#else
#define HAS_PASSED(call) (done[call] & ME)
#endif

/* A member that has given the call up has asked the root for it before. */
#ifdef NO_WARNING
#define IS_AWAITED false
#else
#define IS_AWAITED (failed[c] != 0)
#endif

inline begin()
{
	next[m]++;
	open[c] = open[c] | ME;
	repeats[c] = repeats[c] | (c > 0 && (LOST_AT(c - 1) & ME) -> ME : 0);
	joined[c] = joined[c] | ME;
	count_kept();
	if
	:: m == 0 && is_broadcast[c] ->
		whole[c] = whole[c] | ME;
		if
		:: c > 0 && !IS_AWAITED && held < AHEAD && HAS_PASSED(c - 1) && (c < 2 || HAS_PASSED(c - 2)) -> succeed()
		:: else
		fi
	:: else
	fi
}

inline receive()
{
	on_way[c] = on_way[c] & ~ME;
	whole[c] = whole[c] | ME;
	count_kept();
	if
	:: (open[c] & ME) && held < AHEAD -> succeed()
	:: else
	fi
}

/* Those who still have the call open join the next attempt. The others may get their results yet. */
inline lose()
{
	losses--;
	on_way[c] = on_way[c] & ~ME;
	joined[c] = open[c];
	is_sent[c] = false
}

/* The later calls fail with it, whether they are open or in the backlog. */
inline give_up()
{
	for (i : c .. calls - 1) {
		if
		:: !((done[i] | fetching[i]) & ME) ->
			open[i] = open[i] & ~ME;
			joined[i] = joined[i] & ~ME;
			failed[i] = failed[i] | ME
		:: else
		fi
	}
	next[m] = calls
}

inline cancel()
{
	cancellations--;
	open[c] = open[c] & ~ME;
	cancelled[c] = ME;
	whole[c] = whole[c] | ME;
#ifdef LEAF_DECIDES
	failed[c] = open[c] & ME << 1;
#endif
	if
	:: !is_sent[c] -> failed[c] = ALL & ~ME; joined[c] = 0
	:: else
	fi;
	open[c] = open[c] & ~failed[c]
}

inline time_out()
{
	open[c] = open[c] & ~ME;
	fetching[c] = fetching[c] & ~ME;
	timed_out[c] = timed_out[c] | ME
}

/* What it had no longer matters, so it is dropped to keep the search small. */
inline die()
{
	deaths--;
	dead = dead | ME;
	next[m] = 0;
	for (i : 0 .. calls - 1) {
		open[i] = open[i] & ~ME; fetching[i] = fetching[i] & ~ME; done[i] = done[i] & ~ME;
		kept[i] = kept[i] & ~ME; on_way[i] = on_way[i] & ~ME
	}
}

inline leave()
{
	left = left | ME;
#ifndef NO_HANDOVER
	for (i : 0 .. calls - 1) {
		is_given[i] = is_given[i] || (kept[i] & ME)
	}
#endif
}

inline check()
{
	for (i : 0 .. calls - 1) {
		if
		:: done[i] & ~dead ->
			assert(!(failed[i] & ~dead));
			/* A repetition has given or taken no data of a member that had gone on. */
			assert(i == 0 || !(done[i - 1] & ~dead) || !(repeats[i] & done[i] & ~(is_broadcast[i] -> 1 : 0)) ||
			       (is_broadcast[i] && !(done[i - 1] & 1)));
			assert(i == 0 || is_broadcast[i] || !done[i - 1] || !repeats[i]);
			assert((whole[i] | dead | timed_out[i]) == ALL || (kept[i] & PRESENT) || is_given[i])
		:: else
		fi
	}
}

/* Nobody has said that a call that this member has open has succeeded, and nobody will. */
#ifdef NO_ASKING
#define IS_LOST(call) true
#else
#define IS_LOST(call) \
	((call) >= next[m] || (done[call] & ME) || \
	 !(KNOWS(call) || (on_way[call] & PRESENT) || is_given[call]))
#endif
#define MAY_END (is_sent[c] && whole[c] == ALL && !failed[c])
#define HAS_ENDED(call) (!((open[call] | fetching[call]) & ME))

active proctype pod()
{
	byte m, c;

	if
	:: members = 3; calls = 1; cancellations = 1
	:: members = 3; calls = 1; losses = 2; deaths = 2
	:: members = 3; calls = 2; deaths = 1
	:: members = 2; calls = 2; losses = 2; deaths = 1
	:: members = 2; calls = 3; timeouts = 1
	:: members = 2; calls = 5; span = 1
	fi;
	for (c : 1 .. calls - 1) {
		if
		:: is_broadcast[c] = true
		:: calls < CALLS
		fi
	}
end:	do
	:: atomic {
		select (m : 0 .. members - 1);
		select (c : 0 .. (next[m] < calls -> next[m] : calls - 1));
		if
		:: !(PRESENT & ME)
		:: else ->
			if
			:: d_step { c == next[m] && !(failed[c] & ME) && (c < span || HAS_ENDED(c - span)) ->
				begin(); skip }
			:: d_step { joined[c] == ALL && !is_sent[c] && MAY_COMBINE -> is_sent[c] = true; on_way[c] = ALL }
			:: d_step { on_way[c] & ME -> receive(); skip }
			:: d_step { losses > 0 && joined[c] != 0 -> lose() }
			/* The END. */
			:: d_step { MAY_END && (open[c] & ME) -> succeed(); kept[c] = kept[c] & ~ME }
			:: d_step { MAY_END && (kept[c] & ME) -> kept[c] = kept[c] & ~ME }
			/* It hears of the success, and then has the result or fetches it. */
			:: d_step { (open[c] & ME) && (KNOWS(c) || is_given[c]) ->
				open[c] = open[c] & ~ME; fetching[c] = fetching[c] | ME }
			:: d_step { (fetching[c] & ME) && MAY_TAKE && ((whole[c] & ME) || (kept[c] & PRESENT) || is_given[c]) ->
				succeed(); skip }
			:: d_step { (open[c] & ME) && dead && IS_LOST(c) && IS_LOST(c + 1) -> give_up() }
			:: d_step { (open[c] & ME) && cancellations > 0 -> cancel() }
			:: d_step { !HAS_ENDED(c) && timeouts > 0 -> timeouts--; time_out() }
			:: d_step { !HAS_ENDED(c) && !dead && !IN_STEP(ALL) -> time_out() }
			:: d_step { deaths > 0 -> die(); skip }
			:: d_step { c == calls - 1 && (done[c] & ME) && (c == 0 || HAS_ENDED(c - 1)) -> leave(); skip }
			:: else
			fi
		fi;
		d_step { check(); m = 0; c = 0 }
	}
	od
}
