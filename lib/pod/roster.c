/* SPDX-License-Identifier: Apache-2.0 */
/* Writes, hashes and compares rosters, on the caller's thread. */
#include "pod/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

/* What a line has in place of a vpod's name. */
#define OPEN_POD "*"
#define NO_VPOD "."
#define OUTSIDE "?" /* the subject's vpod */
#define KEY_MARK "+"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIFFER "the pod files differ: "

struct line {
	char text[FW_LONGEST_ROSTER / FW_MAX_ACCELERATORS];
};

/* A roster that has been read has one for each ID. */
struct entry {
	const char *name; /* NULL if the ID is not in use */
	const char *vpod;
	bool has_key;
};

static const char *
vpod_name(const struct fw_pod *pod, uint16_t id)
{
	if (!pod->has_vpods)
		return OPEN_POD;
	return pod->vpod_of_id[id] == FW_NONE ? NO_VPOD : pod->vpods[pod->vpod_of_id[id]].name;
}

bool
fw_roster_moves(const struct fw_pod *pod, const struct fw_pod *other, uint16_t id)
{
	return strcmp(vpod_name(pod, id), vpod_name(other, id)) != 0;
}

static struct line
line_of(const struct fw_pod *pod, uint32_t subject, uint16_t id)
{
	const bool is_shown =
		subject == FW_NONE || subject == id || fw_pod_may_talk(pod, subject, id);
	struct line line;

	snprintf(line.text, sizeof(line.text), "%u %s %s%s\n", id % FW_MAX_ACCELERATORS,
		 pod->nodes[pod->node_of_id[id]].name, is_shown ? vpod_name(pod, id) : OUTSIDE,
		 is_shown && fw_pod_secure_vpod(pod, id) != NULL ? KEY_MARK : "");
	return line;
}

static uint64_t
hash_line(const struct fw_pod *pod, uint16_t id)
{
	const struct line line = line_of(pod, FW_NONE, id);
	uint64_t hash = 0;

	for (const char *at = line.text; *at != '\0'; at++)
		hash = fw_mix(hash + (uint8_t)*at);
	return hash;
}

void
fw_roster_prepare(struct fw_pod *pod)
{
	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		const uint16_t id = pod->nodes[node].id;
		const uint64_t hash = hash_line(pod, id);

		pod->digest += hash;
		if (pod->vpod_of_id[id] != FW_NONE)
			pod->vpods[pod->vpod_of_id[id]].digest += hash;
	}
}

uint64_t
fw_roster_digest(const struct fw_pod *pod, uint32_t subject)
{
	if (subject == FW_NONE || !pod->has_vpods)
		return pod->digest;
	if (pod->vpod_of_id[subject] == FW_NONE)
		return hash_line(pod, subject);
	return pod->vpods[pod->vpod_of_id[subject]].digest;
}

char *
fw_roster_text(const struct fw_pod *pod, uint32_t subject)
{
	char *text = fw_calloc(pod->accelerator_count + 1, sizeof(struct line)), *end = text;

	for (uint16_t id = 0; id < FW_MAX_ACCELERATORS; id++) {
		if (pod->node_of_id[id] != FW_NONE) {
			const struct line line = line_of(pod, subject, id);

			end = stpcpy(end, line.text);
		}
	}
	return text;
}

/* Cuts a word off `*text`, with the `end` that follows it. NULL if there is no such word. */
static char *
take_word(char **text, const char *characters, char end)
{
	char *word = *text;
	const size_t length = strspn(word, characters);

	if (length == 0 || word[length] != end)
		return NULL;
	word[length] = '\0';
	*text += length + 1;
	return word;
}

static bool
parse(char *text, struct entry *entries)
{
	while (*text != '\0') {
		const char *digits = take_word(&text, DIGITS, ' ');
		const char *name = take_word(&text, NAME_CHARACTERS, ' ');
		char *vpod =
			take_word(&text, NAME_CHARACTERS OPEN_POD NO_VPOD OUTSIDE KEY_MARK, '\n');
		const unsigned long id = digits != NULL ? strtoul(digits, NULL, 10) : FW_NONE;

		if (id >= FW_MAX_ACCELERATORS || name == NULL || vpod == NULL)
			return false;
		entries[id] = (struct entry){name, vpod, strstr(vpod, KEY_MARK) != NULL};
		vpod[strcspn(vpod, KEY_MARK)] = '\0';
	}
	return true;
}

static bool
is_shown(const struct entry *entry)
{
	return entry->name != NULL && strcmp(entry->vpod, OUTSIDE) != 0;
}

static uint32_t
id_of(const struct entry *entries, const char *name)
{
	for (uint32_t id = 0; id < FW_MAX_ACCELERATORS; id++) {
		if (entries[id].name != NULL && strcmp(entries[id].name, name) == 0)
			return id;
	}
	return FW_NONE;
}

static int
compare_names(const struct entry *own, const struct entry *far, uint32_t id,
	      struct fw_error *difference)
{
	const char *name = own[id].name != NULL ? own[id].name : far[id].name;
	uint32_t here, there;

	if (own[id].name != NULL && far[id].name != NULL) {
		if (strcmp(name, far[id].name) == 0)
			return 0;
		return fw_fail(difference, DIFFER "ID %u is %s here, and %s at the far end", id,
			       name, far[id].name);
	}
	here = id_of(own, name);
	there = id_of(far, name);
	if (here == FW_NONE || there == FW_NONE)
		return 0;
	return fw_fail(difference, DIFFER "%s has ID %u here, and %u at the far end", name, here,
		       there);
}

static struct line
place_of(const struct entry *entry)
{
	struct line place;

	if (entry->name == NULL)
		return (struct line){"not in the pod"};
	if (strcmp(entry->vpod, OPEN_POD) == 0)
		return (struct line){"in a pod without vpods"};
	if (strcmp(entry->vpod, NO_VPOD) == 0)
		return (struct line){"in no vpod"};
	if (strcmp(entry->vpod, OUTSIDE) == 0)
		return (struct line){"outside that vpod"};
	snprintf(place.text, sizeof(place.text), "in vpod %s", entry->vpod);
	return place;
}

static int
compare_vpods(const struct entry *own, const struct entry *far, struct fw_error *difference)
{
	const bool far_first = !is_shown(own);
	struct line here, there;

	if (!is_shown(own) && !is_shown(far))
		return 0;
	if (is_shown(own) && is_shown(far) && strcmp(own->vpod, far->vpod) == 0) {
		if (own->has_key == far->has_key)
			return 0;
		return fw_fail(difference, DIFFER "vpod %s has %s key here, and %s at the far end",
			       own->vpod, own->has_key ? "a" : "no", far->has_key ? "one" : "none");
	}
	here = place_of(own);
	there = place_of(far);
	if (far_first)
		return fw_fail(difference, DIFFER "%s is %s at the far end, and %s here", far->name,
			       there.text, here.text);
	return fw_fail(difference, DIFFER "%s is %s here, and %s at the far end", own->name,
		       here.text, there.text);
}

static int
compare(const struct entry *own, const struct entry *far, uint32_t subject,
	enum fw_roster_scope scope, struct fw_error *difference)
{
	for (uint32_t id = 0; id < FW_MAX_ACCELERATORS; id++) {
		if ((is_shown(&own[id]) || is_shown(&far[id])) &&
		    compare_names(own, far, id, difference) < 0)
			return -1;
	}
	if (scope >= FW_ROSTER_SUBJECT && subject != FW_NONE &&
	    compare_vpods(&own[subject], &far[subject], difference) < 0)
		return -1;
	for (uint32_t id = 0; scope == FW_ROSTER_WHOLE && id < FW_MAX_ACCELERATORS; id++) {
		if (compare_vpods(&own[id], &far[id], difference) < 0)
			return -1;
	}
	return 0;
}

int
fw_roster_compare(const struct fw_pod *pod, uint32_t subject, char *far_text,
		  enum fw_roster_scope scope, struct fw_error *difference)
{
	struct entry *own = fw_calloc(2 * FW_MAX_ACCELERATORS, sizeof(*own));
	struct entry *far = own + FW_MAX_ACCELERATORS;
	char *own_text = fw_roster_text(pod, subject);
	const int result = parse(own_text, own) && parse(far_text, far)
				   ? compare(own, far, subject, scope, difference)
				   : fw_fail(difference, "the far end's roster is malformed");

	free(own_text);
	free(own);
	return result;
}
