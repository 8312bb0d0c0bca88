/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A connection (lib/endpoint) for the model checker spin. The originator has one tag, which it uses
 * again at once. Each path is a queue that loses anything and delays it for any time, as a paused
 * switch does. Either end restarts at any moment, and remembers nothing.
 *
 * Tokens and nonces never repeat here. docs/resilience.md gives the odds that real ones do.
 *
 * ONE_PATH  models a pod with one route, where the hello itself flushes the path.
 * NO_TOKEN  matches answers by their tag alone, and must fail.
 * NO_FLUSH  uses a short epoch number without flushing every path first, and must fail.
 */
#ifdef ONE_PATH
#define PATHS 1
#define HELLOS 4
#else
#define PATHS 2
#define HELLOS 3
#endif
#define WRITES 2
#define DEPTH 2
#define SHORT 255 /* the epoch number of a short request, which is the same in every epoch */

mtype = {hello, accepted, probe, probed, commit, committed, write, done, read_table, bits};
mtype = {connecting, recovering, open};

/* A message is a kind, a token or a nonce, and two values. */
chan forward[PATHS] = [DEPTH] of {mtype, byte, byte, byte};
chan back = [DEPTH] of {mtype, byte, byte, byte}; /* in any order */

/* What only the checker knows. */
byte nonces, tokens, writes;
byte times_done[WRITES + 1];
bit originator_incarnation, completer_incarnation;

/* The originator. */
mtype state = connecting;
byte nonce, token, request, probes;
bool in_flight, is_short;
bit own_bit, peer_incarnation, answered_incarnation;

/* The completer. */
byte epoch;
bool takes_short;
bit table_bit;

inline send_by(path, kind, mark, first, second)
{
	if
	:: nfull(forward[path]) -> forward[path] ! kind, mark, first, second
	:: full(forward[path])
	fi
}

inline send(kind, mark, first, second)
{
	if
	:: send_by(0, kind, mark, first, second)
#if PATHS > 1
	:: send_by(1, kind, mark, first, second)
#endif
	fi
}

inline answer(kind, mark, first, second)
{
	if
	:: nfull(back) -> back ! kind, mark, first, second
	:: full(back)
	fi
}

inline succeed()
{
	assert(times_done[request] == 1);
	request = 0;
	in_flight = false
}

inline complete(kind, mark, first, second)
{
	if
	:: kind == hello ->
		tokens++;
		epoch = tokens;
		takes_short = (PATHS == 1);
		answer(accepted, mark, epoch, completer_incarnation)
	:: kind == probe -> answer(probed, mark, first, 0)
	:: kind == commit && mark == epoch ->
		takes_short = true;
		answer(committed, epoch, 0, 0)
	:: kind == read_table && mark == epoch -> answer(bits, epoch, table_bit, 0)
	:: kind == write && (mark == epoch || (mark == SHORT && takes_short)) ->
#ifndef NO_TOKEN
		/* Nothing of an earlier epoch is carried out. */
		assert(second == epoch);
#endif
		times_done[first]++;
		assert(times_done[first] == 1);
		table_bit = !table_bit;
		answer(done, epoch, first, 0)
	:: else
	fi
}

#ifdef NO_TOKEN
#define BELONGS true
#else
#define BELONGS (mark == token)
#endif

inline take(kind, mark, first, second)
{
	if
	:: kind == accepted && state == connecting && mark == nonce ->
		token = first;
		answered_incarnation = second;
		is_short = (PATHS == 1);
		state = recovering;
		send(read_table, token, 0, 0)
	:: kind == bits && state == recovering && mark == token ->
		if
		:: in_flight && answered_incarnation != peer_incarnation -> request = 0 /* it fails */
		:: in_flight && answered_incarnation == peer_incarnation && first != own_bit -> succeed()
		:: else
		fi;
		in_flight = false;
		own_bit = first;
		peer_incarnation = answered_incarnation;
		state = open
	:: kind == done && in_flight && state != recovering && BELONGS ->
		/* The answer is that of this request. */
		assert(first == request);
		own_bit = !own_bit;
		succeed()
	:: kind == probed && state == open && mark == token && first == probes -> probes++
	:: kind == committed && state == open && mark == token -> is_short = true
	:: else
	fi
}

#ifdef NO_FLUSH
#define FLUSHED true
#else
#define FLUSHED (probes == PATHS)
#endif

active proctype pod()
{
	mtype kind;
	byte mark, first, second;
	bool is_asking; /* a probe or a commit is sent once */

end:	do
	:: atomic {
		if
		/* An answer may count as overdue at any time. */
		:: nonces < HELLOS ->
			nonces++;
			nonce = nonces;
			state = connecting;
			probes = 0;
			is_asking = false;
			send(hello, nonce, 0, 0)
		:: state == open && !in_flight && (request != 0 || writes < WRITES) ->
			if
			:: request == 0 -> writes++; request = writes
			:: else
			fi;
			in_flight = true;
			send(write, (is_short -> SHORT : token), request, token)
		/* The caller's deadline frees the tag, and ends the epoch. */
		:: in_flight -> request = 0; in_flight = false; state = connecting; nonce = 0
		:: state == open && !is_short && !is_asking && !FLUSHED ->
			is_asking = true;
			send_by(probes, probe, token, probes, 0)
		:: state == open && !is_short && !is_asking && FLUSHED ->
			is_asking = true;
			send(commit, token, 0, 0)
		:: nempty(back) ->
			if
			:: true
			:: len(back) > 1 ->
				back ? kind, mark, first, second;
				back ! kind, mark, first, second
			fi;
			back ? kind, mark, first, second;
			if
			:: is_asking = is_asking && !(kind == probed && mark == token);
				take(kind, mark, first, second)
			:: true /* lost */
			fi
		:: nempty(forward[0]) ->
			forward[0] ? kind, mark, first, second;
			if
			:: complete(kind, mark, first, second)
			:: true /* lost */
			fi
#if PATHS > 1
		:: nempty(forward[1]) ->
			forward[1] ? kind, mark, first, second;
			if
			:: complete(kind, mark, first, second)
			:: true /* lost */
			fi
#endif
		:: originator_incarnation == 0 ->
			originator_incarnation = 1;
			state = connecting;
			nonce = 0; token = 0; request = 0; probes = 0;
			in_flight = false; is_short = false; is_asking = false;
			own_bit = 0; peer_incarnation = 0; answered_incarnation = 0
		:: completer_incarnation == 0 ->
			completer_incarnation = 1;
			epoch = 0; takes_short = false; table_bit = 0
		fi;
		kind = 0; mark = 0; first = 0; second = 0
	}
	od
}
