/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How a group's members agree on a generation (lib/inc/member/generation.c), and which of their
 * calls meet.
 *
 * Member 0 is the leader. Any member may start again, and may give up a call, at any moment. The
 * network delivers at once and in order, except that it holds some messages, or copies of them, for
 * as long as it likes or for ever: that is loss, a second path, and a paused switch. A call is a
 * barrier. An engine keeps every join for ever, and may end the call at any member at any time once
 * all have joined under one key. A ring is the same, with READY for the join.
 *
 * Incarnations, tokens and generations are counted here. The code draws 64 random bits for them.
 * With NO_GENERATION a join's key is the call's number alone, and an assertion must fail.
 */
#define N 3	 /* the most members */
#define CALLS 2	 /* that one incarnation starts */
#define ROUNDS 3 /* that leaders begin */
#define NUMBERS 6
#define SERIALS 32

#ifdef NO_GENERATION
#define KEY(m) ((next[m] - 1) * N)
#else
#define KEY(m) (((generation[m] - 1) * NUMBERS + next[m] - 1) * N)
#endif
#define MAX(a, b) ((a) > (b) -> (a) : (b))

mtype = { QUERY, STATUS, VIEW };

/* Kind; the member that is not the leader; token; nonce; stop, or stopped; done_before; resume_at. */
chan wire = [2 * N] of { mtype, byte, byte, byte, bool, byte, byte };
chan held = [2] of { mtype, byte, byte, byte, bool, byte, byte };

/* What a member loses when it starts again. */
byte generation[N]; /* zero before its first */
byte nonce[N], echo[N];
byte first_call[N], next[N], done_before[N];
bool is_running[N], is_open[N], is_repeating[N], has_succeeded[N];

/* And the leader. `reported` holds the nonce of each member's report, or zero. */
byte token, view_done, view_resume, reported[N];
bool is_collecting;

/* The engine: for each key and member, the incarnation that has joined and which call of its. */
byte joined[ROUNDS * NUMBERS * N];
#define JOIN(m) (incarnation[m] * 4 + started[m])

/* For the assertions. `oldest` holds the incarnations that there were when each member started. */
byte incarnation[N], started[N], oldest[N * N];

/* The bounds of one search. */
byte members, restarts, holds, give_ups, restarted, rounds;

hidden byte i;

/* Where a member could go on. A repetition waits for the new incarnation; any other call fails. */
#define RESUME_AT(m) \
	(!has_succeeded[m] -> first_call[m] : (is_open[m] && is_repeating[m] -> next[m] - 1 : next[m]))

#define STATUS_OF(m) STATUS, m, echo[m], nonce[m], !is_running[m], done_before[m], RESUME_AT(m)

inline join(who)
{
	if
	:: is_open[who] && is_running[who] && joined[KEY(who) + who] == 0 ->
		joined[KEY(who) + who] = JOIN(who)
	:: else
	fi
}

inline install(at, name, its_done, its_resume)
{
	if
	:: generation[at] == 0 ->
		first_call[at] = its_resume;
		next[at] = next[at] + its_resume
	:: generation[at] != 0 && is_open[at] && next[at] <= its_resume ->
		is_open[at] = false;
		is_repeating[at] = next[at] != its_done;
		has_succeeded[at] = has_succeeded[at] || next[at] == its_done
	:: else
	fi;
	/* No call that has succeeded anywhere is run again. */
	assert(!is_open[at] || next[at] > its_done);
	done_before[at] = its_done;
	generation[at] = name;
	is_running[at] = true;
	join(at)
}

inline begin_round()
{
	rounds++;
	token = (token == 0 -> incarnation[0] * SERIALS : token);
	is_collecting = true;
	is_running[0] = false;
	for (i : 1 .. members - 1) {
		reported[i] = 0;
		wire!QUERY, i, token, 0, true, 0, 0
	}
}

inline take_report()
{
	reported[m] = its_nonce;
	view_done = MAX(view_done, done);
	view_resume = MAX(view_resume, resume);
	if
	:: reported[1] != 0 && (members == 2 || reported[2] != 0) ->
		view_done = MAX(view_done, done_before[0]);
		view_resume = MAX(MAX(view_resume, view_done), RESUME_AT(0));
		is_collecting = false;
		token++;
		install(0, rounds, view_done, view_resume);
		for (i : 1 .. members - 1) {
			wire!VIEW, i, rounds, reported[i], false, view_done, view_resume
		}
		view_done = 0;
		view_resume = 0
	:: else
	fi
}

inline take_status()
{
	if
	:: token == 0 && rounds < ROUNDS -> begin_round()
	:: else
	fi;
	if
	:: token == 0 || (!is_collecting && (!stop || its_nonce == reported[m])) ||
	   (its_nonce / SERIALS == reported[m] / SERIALS && its_nonce < reported[m])
	:: else ->
		if
		:: its_token != token || !stop -> wire!QUERY, m, token, its_nonce, is_collecting, 0, 0
		:: its_token == token && stop && is_collecting -> take_report()
		:: its_token == token && stop && !is_collecting && rounds < ROUNDS ->
			begin_round();
			take_report()
		:: else
		fi
	fi
}

inline take_message()
{
	if
	:: kind == STATUS -> take_status()
	:: kind == QUERY ->
		is_running[m] = is_running[m] && !(stop && its_nonce == nonce[m]);
		nonce[m] = nonce[m] + (its_token != echo[m]);
		echo[m] = its_token;
		wire!STATUS_OF(m)
	:: kind == VIEW && !is_running[m] && its_nonce == nonce[m] ->
		install(m, its_token, done, resume);
		nonce[m]++
	:: else
	fi
}

inline start_call()
{
	started[m]++;
	next[m]++;
	is_open[m] = true;
	if
	:: is_running[m] && next[m] > done_before[m] -> join(m)
	:: !is_running[m] && m != 0 -> wire!STATUS_OF(m)
	:: !is_running[m] && m == 0 && !is_collecting && rounds < ROUNDS -> begin_round()
	:: else
	fi
}

#define HAS_JOINED(m, other) ((other) >= members || joined[KEY(m) + (other)] != 0)
#define MAY_SUCCEED(m) \
	(is_open[m] && is_running[m] && HAS_JOINED(m, 0) && HAS_JOINED(m, 1) && HAS_JOINED(m, 2))

/* All have joined under the member's key. These must be calls that belong together. */
inline succeed()
{
	/* No join of an earlier incarnation stands in for this one's. */
	assert(joined[KEY(m) + m] == JOIN(m));
	for (i : 0 .. members - 1) {
		/* An incarnation that had ended before this one started is never met. */
		assert(joined[KEY(m) + i] / 4 >= oldest[m * N + i]);
		/* However late it is, a member's nth call meets the others' nth. */
		assert(incarnation[m] > N || joined[KEY(m) + i] / 4 > N ||
		       joined[KEY(m) + i] % 4 == started[m])
	}
	is_open[m] = false;
	is_repeating[m] = false;
	has_succeeded[m] = true;
	done_before[m] = next[m]
}

inline restart()
{
	restarts--;
	restarted++;
	incarnation[m] = N + restarted;
	for (i : 0 .. members - 1) {
		oldest[m * N + i] = incarnation[i];
		reported[i] = (m == 0 -> 0 : reported[i])
	}
	generation[m] = 0; echo[m] = 0; nonce[m] = incarnation[m] * SERIALS;
	first_call[m] = 0; next[m] = 0; done_before[m] = 0; started[m] = 0;
	is_running[m] = false; is_open[m] = false; is_repeating[m] = false; has_succeeded[m] = false;
	if
	:: m == 0 -> token = 0; is_collecting = false; view_done = 0; view_resume = 0
	:: else
	fi
}

#define MESSAGE kind, m, its_token, its_nonce, stop, done, resume

active proctype pod()
{
	mtype kind;
	byte m, its_token, its_nonce, done, resume;
	bool stop;

	if
	:: members = 2; restarts = 2; holds = 2; give_ups = 0
	:: members = 2; restarts = 2; holds = 1; give_ups = 1
	:: members = 2; restarts = 1; holds = 2; give_ups = 1
	:: members = 3; restarts = 1; holds = 1; give_ups = 1
	:: members = 3; restarts = 2; holds = 0; give_ups = 1
	fi;
	for (m : 0 .. N - 1) {
		incarnation[m] = m + 1;
		nonce[m] = incarnation[m] * SERIALS
	}
end:	do
	:: atomic {
		if
		:: len(held) > 0 -> held?MESSAGE; wire!MESSAGE
		:: len(held) > 1 -> held?MESSAGE; held!MESSAGE
		:: true ->
			if
			:: m = 0
			:: m = 1
			:: members > 2 -> m = 2
			fi;
			if
			:: d_step { !is_open[m] && started[m] < CALLS -> start_call(); skip }
			:: d_step { MAY_SUCCEED(m) -> succeed() }
			:: d_step { is_open[m] && give_ups > 0 -> give_ups--; is_open[m] = false; is_repeating[m] = true }
			:: d_step { restarts > 0 -> restart() }
			:: else
			fi
		fi;
		do
		:: wire?MESSAGE ->
			if
			:: holds > 0 -> holds--; held!MESSAGE
			:: holds > 0 -> holds--; held!MESSAGE; d_step { take_message(); skip }
			:: true -> d_step { take_message(); skip }
			fi;
			skip
		:: empty(wire) -> break
		od;
		kind = 0; m = 0; its_token = 0; its_nonce = 0; stop = false; done = 0; resume = 0
	}
	od
}
