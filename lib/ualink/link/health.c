/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Watches the errors that an end receives, on the link's worker. It warns, drains the link, and
 * probes it. It sums the errors beyond an allowed rate, with no window of time, so a sudden fault
 * is seen after a few of them at any speed, and a single burst is forgiven.
 */
#include "fec/fec.h"
#include "ualink/node.h"

#define EXCESS_TO_WARN 12
#define EXCESS_TO_DRAIN 24
#define MOST_FIRST_EXCESS 4
#define LEAST_WARNED_BER 1e-8
#define WORSE 4 /* times the bit error rate that is known */
/* A warning lapses after a stretch without errors in which this many were to be expected. */
#define ERRORS_TO_FORGET 16

/* A probe is long enough for this many errors at the threshold, and allows a share of them. */
#define PROBE_EXPECTS 8
#define PROBE_SHARE 0.25
#define SHORTEST_PROBE 256
#define LONGEST_PROBE 65536
#define LONGEST_ROUND 128 /* of questions, in flits */
/* The hold-down before a probe is the link's timeout, up to this. Each failure doubles it. */
#define LONGEST_FIRST_HOLD_DOWN (10 * FW_MS)
#define MOST_DOUBLINGS 3

static const char *const units[FW_MEASURES] = {"bits", "flits", "frames"};

static struct fw_errors
totals_of(const struct fw_link *link, enum fw_measure measure)
{
	const struct fw_link_counters *counters = &link->counters;
	const struct fw_session_totals *heard = &link->session.heard;

	if (measure == FW_BY_FRAMES)
		return (struct fw_errors){counters->gaps, heard->frames + counters->gaps};
	if (measure == FW_BY_FLITS)
		return (struct fw_errors){counters->crc_errors, heard->flits};
	/* The least that explains what was seen. */
	return (struct fw_errors){
		counters->fec_corrected + counters->crc_errors +
			FW_FEC_MOST_ERRORS * counters->fec_uncorrectable,
		heard->flits * 8 * (link->config->fec ? FW_CODED_FLIT : FW_FLIT),
	};
}

static struct fw_errors
since(const struct fw_link *link, enum fw_measure measure, struct fw_errors then)
{
	const struct fw_errors now = totals_of(link, measure);

	return (struct fw_errors){now.count - then.count, now.among - then.among};
}

static void
reset_watch(struct fw_link *link, enum fw_measure measure)
{
	const struct fw_errors now = totals_of(link, measure);

	link->health.watches[measure] = (struct fw_error_watch){.reviewed = now, .baseline = now};
}

/* Takes in what has come since the last error, and returns the excess. */
static double
update_excess(struct fw_link *link, enum fw_measure measure, double allowed)
{
	struct fw_error_watch *watch = &link->health.watches[measure];
	const struct fw_errors fresh = since(link, measure, watch->reviewed);
	double excess;

	if (fresh.count == 0)
		return 0;
	excess = watch->excess + (double)fresh.count - allowed * (double)fresh.among;
	watch->reviewed = totals_of(link, measure);
	/* The first errors tell no rate, since a clean stretch of any length comes with them. */
	if (watch->excess == 0) {
		watch->baseline = watch->reviewed;
		excess = FW_MIN(excess, MOST_FIRST_EXCESS);
	}
	watch->excess = FW_MAX(excess, 0);
	return watch->excess;
}

static double
recent_rate(const struct fw_link *link, enum fw_measure measure)
{
	const struct fw_errors recent =
		since(link, measure, link->health.watches[measure].baseline);

	return (double)recent.count / (double)recent.among;
}

static void
watch_bits(struct fw_link *link)
{
	struct fw_link_health *health = &link->health;
	const struct fw_errors fresh =
		since(link, FW_BY_BITS, health->watches[FW_BY_BITS].reviewed);
	double known;

	if (fresh.count == 0)
		return;
	if ((double)fresh.among * health->warned_ber > ERRORS_TO_FORGET * (double)(fresh.count + 1))
		health->warned_ber = 0;
	/* The errors that the pod file gives a link are expected. */
	known = FW_MAX(health->warned_ber, link->config->impairment.ber);
	if (update_excess(link, FW_BY_BITS, FW_MAX(WORSE * known, LEAST_WARNED_BER)) <
	    EXCESS_TO_WARN)
		return;
	health->warned_ber = recent_rate(link, FW_BY_BITS);
	health->warned = true;
	reset_watch(link, FW_BY_BITS);
	fw_link_report(link, FW_EVENT_DEGRADING, 0, "the bit error rate has risen to about %.0e",
		       health->warned_ber);
}

static void
hold_down(struct fw_link *link)
{
	struct fw_link_health *health = &link->health;

	health->probing = false;
	health->probe_at = link->node->now + (FW_MIN(link->config->timeout, LONGEST_FIRST_HOLD_DOWN)
					      << health->backoffs);
	health->backoffs += health->backoffs < MOST_DOUBLINGS;
}

static void
report_rate(struct fw_link *link, enum fw_event_kind kind, enum fw_measure measure)
{
	fw_link_report(link, kind, 0, "%.3g%% of %s are %s, and drain_above is %g%%",
		       100 * recent_rate(link, measure), units[measure],
		       measure == FW_BY_FRAMES ? "lost" : "bad", 100 * link->config->drain_above);
}

static void
watch_threshold(struct fw_link *link, enum fw_measure measure)
{
	struct fw_link_health *health = &link->health;
	const double excess = update_excess(link, measure, link->config->drain_above);

	if (excess >= EXCESS_TO_WARN && !health->warned) {
		health->warned = true;
		report_rate(link, FW_EVENT_DEGRADING, measure);
	}
	if (excess >= EXCESS_TO_DRAIN) {
		health->failed_measure = measure;
		report_rate(link, FW_EVENT_QUARANTINED, measure);
		fw_link_quarantine(link, true);
		hold_down(link);
	}
}

static void
end_quarantine(struct fw_link *link, struct fw_errors probe)
{
	struct fw_link_health *health = &link->health;

	fw_link_report(link, FW_EVENT_HEALED, 0, "a probe had %u errors in %u %s",
		       (unsigned int)probe.count, (unsigned int)probe.among,
		       units[health->failed_measure]);
	for (unsigned int measure = 0; measure < FW_MEASURES; measure++)
		reset_watch(link, measure);
	health->warned_ber = 0;
	health->warned = health->probing = false;
	/* One that has passed by luck is still held down long when it next fails. */
	health->backoffs--;
	fw_link_quarantine(link, false);
}

/*
 * Fills frames with a question that every UALink peer answers, so payload flits go both ways and
 * need no credits. Traffic serves as well, and goes first. A round waits for the answers to the
 * last. Rounds start short, since a bad link must replay them. Another maker's peer may expect only
 * one question at a time.
 */
static void
send_probes(struct fw_link *link)
{
	struct fw_link_health *health = &link->health;
	const uint64_t accepted = link->counters.accepted_flits;
	const bool one_by_one = link->peer_kind == FW_NODE_EXTERNAL;
	const uint64_t heard = since(link, FW_BY_FLITS, health->probe_start[FW_BY_FLITS]).among;
	const unsigned int flits = one_by_one ? 1 : FW_MIN(heard / 2 + 1, LONGEST_ROUND);

	if (link->egress.active != 0 || link->handshake.outbox.count > 0 ||
	    fw_replay_outstanding(&link->replay) > 0 || health->answered_at > accepted)
		return;
	health->answered_at = accepted + flits;
	for (unsigned int left = one_by_one ? 1 : flits * FW_SEGMENTS; left > 0; left--)
		fw_handshake_ask_port(&link->handshake);
}

/* In flits or frames. */
static uint64_t
probe_length(const struct fw_link *link)
{
	const double threshold =
		FW_MAX(link->config->drain_above, (double)PROBE_EXPECTS / LONGEST_PROBE);

	return FW_MAX((uint64_t)(PROBE_EXPECTS / threshold), SHORTEST_PROBE);
}

static bool
probe_has_failed(const struct fw_link *link, enum fw_measure measure)
{
	const struct fw_errors probe = since(link, measure, link->health.probe_start[measure]);

	return (double)probe.count > PROBE_SHARE * link->config->drain_above *
					     (double)FW_MAX(probe.among, probe_length(link));
}

static fw_time
probe(struct fw_link *link)
{
	struct fw_link_health *health = &link->health;
	struct fw_errors so_far;

	if (!link->up) {
		health->probing = false;
		return FW_NEVER;
	}
	if (!health->probing) {
		if (link->node->now < health->probe_at)
			return health->probe_at;
		health->probing = true;
		health->answered_at = 0;
		for (unsigned int measure = 0; measure < FW_MEASURES; measure++)
			health->probe_start[measure] = totals_of(link, measure);
	}
	if (probe_has_failed(link, FW_BY_FLITS) || probe_has_failed(link, FW_BY_FRAMES)) {
		hold_down(link);
		return health->probe_at;
	}
	so_far = since(link, health->failed_measure, health->probe_start[health->failed_measure]);
	if (so_far.among >= probe_length(link))
		end_quarantine(link, so_far);
	else
		send_probes(link);
	return FW_NEVER;
}

fw_time
fw_link_review_health(struct fw_link *link)
{
	if (!link->status.quarantined) {
		watch_bits(link);
		watch_threshold(link, FW_BY_FLITS);
	}
	if (!link->status.quarantined)
		watch_threshold(link, FW_BY_FRAMES);
	return link->status.quarantined ? probe(link) : FW_NEVER;
}
