/* SPDX-License-Identifier: Apache-2.0 */
/* Builds a transaction from the keys of a JSON line, on the caller's thread. */
#include "decode/entry.h"

#include <inttypes.h>
#include <stdlib.h>

#include "decode/txn_rules.h"
#include "ualink/tl/request.h"

#define WORD 4
#define KEY(name) (UINT64_C(1) << FW_KEY_##name)
#define ATOMIC_KEYS (KEY(op) | KEY(value) | KEY(compare) | KEY(width))
#define REQUEST_KEYS (KEY(address) | KEY(attr) | KEY(meta) | KEY(asi) | KEY(byte_enables))
#define POISON_KEYS (KEY(poisoned) | KEY(poisoned_beats))

/* A line's bytes, before they are put in their lanes. */
struct given {
	size_t data_length;
	uint64_t length;
	uint8_t data[FW_BLOCK];
};

uint8_t
fw_lines_command(struct fw_lines *lines)
{
	static const char *const words[] = {
		"Read",	    "Write",	    "WriteFull",     "WriteMsg", "AtomicR",
		"AtomicNR", "ReadResponse", "WriteResponse", NULL,
	};
	static const uint8_t codes[] = {FW_READ,	  FW_WRITE,	    FW_WRITE_FULL,
					FW_WRITE_MSG,	  FW_ATOMIC_R,	    FW_ATOMIC_NR,
					FW_READ_RESPONSE, FW_WRITE_RESPONSE};
	const char *text = json_string_value(lines->values[FW_KEY_command]);
	const size_t prefix = strlen("Vendor");

	if (text == NULL || (*text >= '0' && *text <= '9'))
		return fw_lines_number(lines, FW_KEY_command, FW_READ_RESPONSE - 1, 0);
	if (strncasecmp(text, "Vendor", prefix) == 0) {
		char *end;
		const unsigned long command = strtoul(text + prefix, &end, 16);

		if (*end == '\0' && command < FW_READ_RESPONSE)
			return command;
	}
	return codes[fw_lines_choice(lines, FW_KEY_command, words, 0)];
}

uint8_t
fw_lines_status(struct fw_lines *lines)
{
	const char *text = json_string_value(lines->values[FW_KEY_status]);
	const char *words[FW_STATUSES + 1] = {NULL};

	if (text == NULL || (*text >= '0' && *text <= '9'))
		return fw_lines_number(lines, FW_KEY_status, FW_STATUSES - 1, FW_STATUS_OK);
	for (unsigned int index = 0; index < FW_STATUSES; index++)
		words[index] = fw_status_name(index);
	return fw_lines_choice(lines, FW_KEY_status, words, FW_STATUS_OK);
}

static void
require(struct fw_lines *lines, enum fw_line_key key)
{
	if (!fw_lines_has(lines, key))
		fw_lines_refuse(lines, "\"%s\" is missing", fw_key_names[key]);
}

static void
forbid(struct fw_lines *lines, uint64_t keys, const char *owner)
{
	for (; keys != 0; keys &= keys - 1) {
		if (fw_lines_has(lines, __builtin_ctzll(keys)))
			fw_lines_refuse(lines, "%s takes no \"%s\"", owner,
					fw_key_names[__builtin_ctzll(keys)]);
	}
}

static void
set_beats(struct fw_txn_header *header, unsigned int beats)
{
	header->beats = beats;
	header->halves = 2 * beats + fw_command_has_enables(header->command);
}

static void
read_response(struct fw_lines *lines, struct fw_txn *txn, const struct given *given, bool is_read)
{
	struct fw_txn_header *header = &txn->header;
	const size_t length = FW_MAX(given->data_length, given->length);

	forbid(lines, REQUEST_KEYS | ATOMIC_KEYS | KEY(beats), "a response");
	header->kind = FW_RESPONSE;
	header->has_source = fw_lines_has(lines, FW_KEY_src);
	header->status = fw_lines_status(lines);
	header->token = fw_lines_number(lines, FW_KEY_token, UINT16_MAX, 0);
	if (!is_read) {
		forbid(lines, KEY(data) | POISON_KEYS, "a WriteResponse");
		return;
	}
	if (length == 0)
		fw_lines_refuse(lines, "it needs \"data\" or \"length\"");
	set_beats(header, fw_beats_touched(0, length));
	if (header->status != FW_STATUS_OK)
		memset(txn->payload, 0xff, FW_BLOCK);
	memcpy(txn->payload, given->data, given->data_length);
	header->offset = fw_lines_number(lines, FW_KEY_offset, FW_MAX_BEATS - 1, 0);
	header->last = fw_lines_flag(lines, FW_KEY_last, true);
}

/* The bytes of an atomic's element, from its width, or else its length. */
static unsigned int
element_bytes(struct fw_lines *lines, uint64_t length)
{
	const uint64_t usual = length == 1 || length == 2 || length == 4 ? 8 * length : 64;
	const uint64_t width = fw_lines_number(lines, FW_KEY_width, UINT64_MAX, usual);

	if (width == 8 || width == 16 || width == 32 || width == 64)
		return width / 8;
	fw_lines_refuse(lines, "width: it is 8, 16, 32 or 64 bits");
	return usual / 8;
}

static void
read_short_atomic(struct fw_lines *lines, struct fw_entry *entry, uint64_t length)
{
	struct fw_atomic atomic = {.fetch = entry->txn.header.command == FW_ATOMIC_R};

	forbid(lines, KEY(byte_enables), "an atomic without \"data\"");
	entry->length = atomic.bytes = element_bytes(lines, length);
	atomic.op = fw_lines_choice(lines, FW_KEY_op, fw_atomic_words, FW_ATOMIC_ADD);
	atomic.value = fw_lines_operand(lines, FW_KEY_value, 8 * atomic.bytes, 1);
	atomic.compare = fw_lines_operand(lines, FW_KEY_compare, 8 * atomic.bytes, 0);
	if (atomic.op == FW_ATOMIC_CAS)
		require(lines, FW_KEY_compare);
	else
		forbid(lines, KEY(compare), fw_atomic_words[atomic.op]);
	if (length != 0 && length != atomic.bytes)
		fw_lines_refuse(lines, "\"length\" is not that of one element of %u bits",
				8 * atomic.bytes);
	else if (entry->address % atomic.bytes != 0)
		fw_lines_refuse(lines, "an atomic of %u bits needs a multiple of %u as its address",
				8 * atomic.bytes, atomic.bytes);
	else
		fw_request_atomic(&entry->txn, entry->address, &atomic);
}

/* Without a width, the elements are the widest that the enables allow. */
static void
choose_atomic_attr(struct fw_lines *lines, struct fw_txn *txn)
{
	struct fw_atomic atomic = {.bytes = element_bytes(lines, 0)};
	struct fw_txn example = {0};

	atomic.op = fw_lines_choice(lines, FW_KEY_op, fw_atomic_words, FW_ATOMIC_ADD);
	forbid(lines, KEY(value) | KEY(compare), "an atomic with \"data\"");
	while (!fw_lines_has(lines, FW_KEY_width) && !fw_enables_are_whole(txn, atomic.bytes))
		atomic.bytes /= 2;
	fw_request_atomic(&example, 0, &atomic);
	txn->header.attr = example.header.attr;
}

static void
read_enables(struct fw_lines *lines, struct fw_entry *entry)
{
	const unsigned int first = entry->address % FW_BLOCK;
	uint8_t *enables = fw_txn_enables(&entry->txn);

	if (!fw_command_has_enables(entry->txn.header.command)) {
		forbid(lines, KEY(byte_enables), "a WriteFull");
	} else if (!fw_lines_has(lines, FW_KEY_byte_enables)) {
		for (unsigned int bit = first; bit < first + entry->length && bit < FW_BLOCK; bit++)
			enables[bit / 8] |= 1 << bit % 8;
	} else if (fw_lines_bytes(lines, FW_KEY_byte_enables, enables, FW_HALF) != FW_HALF) {
		fw_lines_refuse(
			lines,
			"byte_enables: it is 32 bytes, with a bit for each byte of the block");
	}
}

/* `data` is the bytes from the address on if there are `length` of them, or else whole beats. */
static void
read_payload(struct fw_lines *lines, struct fw_entry *entry, const struct given *given)
{
	struct fw_txn *txn = &entry->txn;
	const uint8_t command = txn->header.command;
	const bool in_beats = given->data_length % FW_BEAT == 0 && given->data_length > 0;
	/* For these, address and length do not tell how many beats there are. */
	const bool free_form =
		command != FW_WRITE && command != FW_WRITE_FULL && in_beats && given->length > 0;
	unsigned int beats = fw_beats_touched(entry->address, entry->length);
	size_t lane = entry->address % FW_BEAT;

	if (free_form || given->data_length == beats * FW_BEAT) {
		beats = given->data_length / FW_BEAT;
		lane = 0;
	} else if (given->data_length != entry->length && fw_lines_has(lines, FW_KEY_data)) {
		fw_lines_refuse(lines, "\"data\" has %zu bytes, but \"length\" is %u",
				given->data_length, entry->length);
	} else if (beats > FW_MAX_BEATS) {
		fw_lines_refuse(lines, "a request crosses a 256-byte block");
	}
	if (lines->refused)
		return;
	set_beats(&txn->header, beats);
	memcpy(txn->payload + lane, given->data, given->data_length);
	read_enables(lines, entry);
	if (fw_command_is_atomic(command) && beats == 1)
		choose_atomic_attr(lines, txn);
}

static void
read_body(struct fw_lines *lines, struct fw_entry *entry, const struct given *given)
{
	struct fw_txn_header *header = &entry->txn.header;
	const uint8_t command = header->command;
	unsigned int beats;

	entry->length = fw_lines_has(lines, FW_KEY_length) ? given->length : given->data_length;
	if (entry->length == 0)
		fw_lines_refuse(lines, "it needs \"data\" or \"length\", of 1 to 256 bytes");
	if (entry->address % WORD + entry->length > FW_BLOCK)
		fw_lines_refuse(lines, "a request crosses a 256-byte block");
	/* A read's words are any command's. */
	fw_request_read(&entry->txn, entry->address, entry->length);
	header->command = command;
	header->attr = command == FW_READ ? header->attr : 0;
	if (command >= FW_FIRST_WITH_DATA) {
		read_payload(lines, entry, given);
		return;
	}
	forbid(lines, KEY(byte_enables) | POISON_KEYS, "a read");
	beats = command == FW_READ ? 1 : fw_beats_touched(entry->address, entry->length);
	beats = fw_lines_number(lines, FW_KEY_beats, FW_MAX_BEATS, FW_MIN(beats, FW_MAX_BEATS));
	header->read_beats = FW_MAX(beats, 1) - 1;
}

static void
read_request(struct fw_lines *lines, struct fw_entry *entry, const struct given *given)
{
	struct fw_txn_header *header = &entry->txn.header;
	const char *fault;

	require(lines, FW_KEY_src);
	require(lines, FW_KEY_address);
	forbid(lines, KEY(offset) | KEY(last) | KEY(token), "a request");
	entry->address =
		fw_lines_number(lines, FW_KEY_address, (UINT64_C(1) << FW_ADDRESS_BITS) - 1, 0);
	if (!fw_command_is_atomic(header->command))
		forbid(lines, ATOMIC_KEYS, "a command that is no atomic");
	if (fw_command_is_atomic(header->command) && !fw_lines_has(lines, FW_KEY_data))
		read_short_atomic(lines, entry, given->length);
	else
		read_body(lines, entry, given);
	header->attr = fw_lines_number(lines, FW_KEY_attr, UINT8_MAX, header->attr);
	header->meta = fw_lines_number(lines, FW_KEY_meta, UINT8_MAX, header->meta);
	header->asi = fw_lines_number(lines, FW_KEY_asi, 3, header->asi);
	if (!lines->refused && (fault = fw_request_fault(header, false)) != NULL)
		fw_lines_refuse(lines, "%s", fault);
	if (header->command == FW_WRITE_FULL && (entry->address | entry->length) % FW_BEAT != 0)
		fw_lines_refuse(lines, "a WriteFull is not whole aligned beats");
}

static uint8_t
read_poison(struct fw_lines *lines, unsigned int count)
{
	const json_t *beats = lines->values[FW_KEY_poisoned_beats];
	const bool all = fw_lines_flag(lines, FW_KEY_poisoned, false);
	uint8_t poisoned = 0;

	if (beats == NULL)
		return all ? (1 << count) - 1 : 0;
	for (size_t index = 0; index < json_array_size(beats) || !json_is_array(beats); index++) {
		const json_t *beat = json_array_get(beats, index);

		if (!json_is_integer(beat) || (uint64_t)json_integer_value(beat) >= count) {
			fw_lines_refuse(lines,
					"poisoned_beats: expected a list of beats from 0 to %d",
					(int)count - 1);
			break;
		}
		poisoned |= 1 << json_integer_value(beat);
	}
	return poisoned;
}

static void
require_plaintext(struct fw_lines *lines)
{
	const bool opened = fw_lines_flag(lines, FW_KEY_opened, false);
	uint8_t auth_tag[8] = {0};

	fw_lines_bytes(lines, FW_KEY_auth_tag, auth_tag, sizeof(auth_tag));
	if (fw_load64(auth_tag) != 0 && !opened)
		fw_lines_refuse(lines,
				"a sealed transaction is ciphertext; decode it with --key-file");
}

static void
read_transaction(struct fw_lines *lines, struct fw_entry *entry)
{
	struct fw_txn_header *header = &entry->txn.header;
	struct given given = {0};
	const char *fault;
	uint8_t command;

	*entry = (struct fw_entry){
		.place = lines->line,
		.time = entry->time,
		.has_vc = fw_lines_has(lines, FW_KEY_vc),
	};
	require_plaintext(lines);
	require(lines, FW_KEY_command);
	require(lines, FW_KEY_dst);
	command = fw_lines_command(lines);
	header->src = fw_lines_number(lines, FW_KEY_src, FW_MAX_ACCELERATORS - 1, 0);
	header->dst = fw_lines_number(lines, FW_KEY_dst, FW_MAX_ACCELERATORS - 1, 0);
	header->tag =
		fw_lines_number(lines, FW_KEY_tag, FW_TAGS - 1, (lines->objects - 1) % FW_TAGS);
	given.length = fw_lines_number(lines, FW_KEY_length, FW_BLOCK, 0);
	given.data_length = fw_lines_bytes(lines, FW_KEY_data, given.data, FW_BLOCK);
	entry->time = fw_lines_time(lines, FW_KEY_time, entry->time);
	header->vc = fw_lines_number(lines, FW_KEY_vc, FW_CHANNELS - 1, 0);
	header->command = command < FW_READ_RESPONSE ? command : 0;
	if (command < FW_READ_RESPONSE)
		read_request(lines, entry, &given);
	else
		read_response(lines, &entry->txn, &given, command == FW_READ_RESPONSE);
	header->poisoned = read_poison(lines, header->beats);
	if (!lines->refused && (fault = fw_txn_fault(&entry->txn)) != NULL)
		fw_lines_refuse(lines, "%s", fault);
}

int
fw_entry_read(struct fw_lines *lines, struct fw_entry *entry)
{
	static const char *const kinds[] = {"request", "response", "violation", NULL};
	int result;

	while ((result = fw_lines_next(lines)) > 0) {
		const unsigned int kind =
			fw_lines_choice(lines, FW_KEY_kind, kinds, FW_TXN_KINDS + 1);

		if (kind == FW_TXN_KINDS)
			continue;
		read_transaction(lines, entry);
		if (kind < FW_TXN_KINDS && kind != entry->txn.header.kind)
			fw_lines_refuse(lines, "the command is not that of a %s", kinds[kind]);
		return lines->refused ? -1 : 1;
	}
	return result;
}
