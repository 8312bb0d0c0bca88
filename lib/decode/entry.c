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

int
fw_lines_command(const struct fw_lines *lines, uint64_t *command)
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
	uint64_t index = 0;
	char *end;

	if (text == NULL || (*text >= '0' && *text <= '9'))
		return fw_lines_number(lines, FW_KEY_command, FW_READ_RESPONSE - 1, command);
	if (strncasecmp(text, "Vendor", prefix) == 0) {
		*command = strtoul(text + prefix, &end, 16);
		if (*end == '\0' && *command < FW_READ_RESPONSE)
			return 0;
	}
	if (fw_lines_choice(lines, FW_KEY_command, words, &index) < 0)
		return -1;
	*command = codes[index];
	return 0;
}

int
fw_lines_status(const struct fw_lines *lines, uint64_t *status)
{
	const char *text = json_string_value(lines->values[FW_KEY_status]);
	const char *words[FW_STATUSES + 1] = {NULL};

	if (text == NULL || (*text >= '0' && *text <= '9'))
		return fw_lines_number(lines, FW_KEY_status, FW_STATUSES - 1, status);
	for (unsigned int index = 0; index < FW_STATUSES; index++)
		words[index] = fw_status_name(index);
	return fw_lines_choice(lines, FW_KEY_status, words, status);
}

static int
require(const struct fw_lines *lines, uint64_t keys)
{
	for (; keys != 0; keys &= keys - 1) {
		if (!fw_lines_has(lines, __builtin_ctzll(keys)))
			return fw_lines_refuse(lines, "\"%s\" is missing",
					       fw_key_name(__builtin_ctzll(keys)));
	}
	return 0;
}

static int
forbid(const struct fw_lines *lines, uint64_t keys, const char *owner)
{
	for (; keys != 0; keys &= keys - 1) {
		if (fw_lines_has(lines, __builtin_ctzll(keys)))
			return fw_lines_refuse(lines, "%s takes no \"%s\"", owner,
					       fw_key_name(__builtin_ctzll(keys)));
	}
	return 0;
}

static int
read_byte(const struct fw_lines *lines, enum fw_line_key key, uint8_t most, uint8_t *byte)
{
	uint64_t number = *byte;
	int result = fw_lines_number(lines, key, most, &number);

	*byte = number;
	return result;
}

static void
set_beats(struct fw_txn_header *header, unsigned int beats)
{
	header->beats = beats;
	header->halves = 2 * beats + fw_command_has_enables(header->command);
}

static int
read_response(const struct fw_lines *lines, struct fw_txn *txn, const struct given *given,
	      bool is_read)
{
	struct fw_txn_header *header = &txn->header;
	const size_t length = FW_MAX(given->data_length, given->length);
	uint64_t status = FW_STATUS_OK, token = 0;

	header->kind = FW_RESPONSE;
	header->has_source = fw_lines_has(lines, FW_KEY_src);
	header->last = is_read;
	if (forbid(lines, REQUEST_KEYS | ATOMIC_KEYS | KEY(beats), "a response") ||
	    fw_lines_status(lines, &status) ||
	    fw_lines_number(lines, FW_KEY_token, UINT16_MAX, &token))
		return -1;
	header->token = token;
	header->status = status;
	if (!is_read)
		return forbid(lines, KEY(data) | POISON_KEYS, "a WriteResponse");
	if (length == 0)
		return fw_lines_refuse(lines, "it needs \"data\" or \"length\"");
	set_beats(header, fw_beats_touched(0, length));
	if (status != FW_STATUS_OK)
		memset(txn->payload, 0xff, FW_BLOCK);
	memcpy(txn->payload, given->data, given->data_length);
	return read_byte(lines, FW_KEY_offset, FW_MAX_BEATS - 1, &header->offset) ||
			       fw_lines_flag(lines, FW_KEY_last, &header->last)
		       ? -1
		       : 0;
}

/* The bytes of an atomic's element, from its width, or else its length; zero after an error. */
static unsigned int
element_bytes(const struct fw_lines *lines, uint64_t length)
{
	uint64_t width = length < 8 && (length & (length - 1)) == 0 && length > 0 ? 8 * length : 64;

	if (fw_lines_number(lines, FW_KEY_width, UINT64_MAX, &width) < 0)
		return 0;
	if (width == 8 || width == 16 || width == 32 || width == 64)
		return width / 8;
	fw_lines_refuse(lines, "width: it is 8, 16, 32 or 64 bits");
	return 0;
}

static int
read_short_atomic(const struct fw_lines *lines, struct fw_entry *entry, uint64_t length)
{
	struct fw_atomic atomic = {
		.bytes = element_bytes(lines, length),
		.value = 1,
		.fetch = entry->txn.header.command == FW_ATOMIC_R,
	};
	uint64_t op = FW_ATOMIC_ADD;

	if (atomic.bytes == 0 || fw_lines_choice(lines, FW_KEY_op, fw_atomic_words, &op) ||
	    fw_lines_operand(lines, FW_KEY_value, 8 * atomic.bytes, &atomic.value) ||
	    fw_lines_operand(lines, FW_KEY_compare, 8 * atomic.bytes, &atomic.compare) ||
	    (op == FW_ATOMIC_CAS ? require(lines, KEY(compare))
				 : forbid(lines, KEY(compare), fw_atomic_words[op])))
		return -1;
	if (length != 0 && length != atomic.bytes)
		return fw_lines_refuse(lines, "\"length\" is not that of one element of %u bits",
				       8 * atomic.bytes);
	if (entry->address % atomic.bytes != 0)
		return fw_lines_refuse(lines,
				       "an atomic of %u bits needs a multiple of %u as its address",
				       8 * atomic.bytes, atomic.bytes);
	atomic.op = op;
	entry->length = atomic.bytes;
	fw_request_atomic(&entry->txn, entry->address, &atomic);
	return 0;
}

/* Without a width, the elements are the widest that the enables allow. */
static int
choose_atomic_attr(const struct fw_lines *lines, struct fw_txn *txn)
{
	struct fw_atomic atomic = {.bytes = element_bytes(lines, 0)};
	uint64_t op = FW_ATOMIC_ADD;
	struct fw_txn example = {0};

	if (atomic.bytes == 0 || fw_lines_choice(lines, FW_KEY_op, fw_atomic_words, &op) ||
	    forbid(lines, KEY(value) | KEY(compare), "an atomic with \"data\""))
		return -1;
	while (!fw_lines_has(lines, FW_KEY_width) && !fw_enables_are_whole(txn, atomic.bytes))
		atomic.bytes /= 2;
	atomic.op = op;
	fw_request_atomic(&example, 0, &atomic);
	txn->header.attr = example.header.attr;
	return 0;
}

static int
read_enables(const struct fw_lines *lines, struct fw_entry *entry)
{
	uint8_t *enables = fw_txn_enables(&entry->txn);
	size_t length = 0;

	if (!fw_command_has_enables(entry->txn.header.command))
		return forbid(lines, KEY(byte_enables), "a WriteFull");
	if (fw_lines_bytes(lines, FW_KEY_byte_enables, enables, FW_HALF, &length) < 0)
		return -1;
	if (fw_lines_has(lines, FW_KEY_byte_enables))
		return length == FW_HALF
			       ? 0
			       : fw_lines_refuse(
					 lines,
					 "byte_enables: it is 32 bytes, with a bit for each byte of the block");
	for (unsigned int bit = entry->address % FW_BLOCK; length < entry->length && bit < FW_BLOCK;
	     bit++, length++)
		enables[bit / 8] |= 1 << bit % 8;
	return 0;
}

/* `data` is the bytes from the address on if there are `length` of them, or else whole beats. */
static int
read_payload(const struct fw_lines *lines, struct fw_entry *entry, const struct given *given)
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
		return fw_lines_refuse(lines, "\"data\" has %zu bytes, but \"length\" is %u",
				       given->data_length, entry->length);
	} else if (beats > FW_MAX_BEATS) {
		return fw_lines_refuse(lines, "a request crosses a 256-byte block");
	}
	set_beats(&txn->header, beats);
	memcpy(txn->payload + lane, given->data, given->data_length);
	if (read_enables(lines, entry) < 0)
		return -1;
	return fw_command_is_atomic(command) && beats == 1 ? choose_atomic_attr(lines, txn) : 0;
}

static int
read_body(const struct fw_lines *lines, struct fw_entry *entry, const struct given *given)
{
	struct fw_txn_header *header = &entry->txn.header;
	const uint8_t command = header->command;
	uint8_t beats;

	if (!fw_command_is_atomic(command) &&
	    forbid(lines, ATOMIC_KEYS, "a command that is no atomic") < 0)
		return -1;
	if (fw_command_is_atomic(command) && !fw_lines_has(lines, FW_KEY_data))
		return forbid(lines, KEY(byte_enables), "an atomic without \"data\"")
			       ? -1
			       : read_short_atomic(lines, entry, given->length);
	entry->length = fw_lines_has(lines, FW_KEY_length) ? given->length : given->data_length;
	if (entry->length == 0)
		return fw_lines_refuse(lines, "it needs \"data\" or \"length\", of 1 to 256 bytes");
	if (entry->address % WORD + entry->length > FW_BLOCK)
		return fw_lines_refuse(lines, "a request crosses a 256-byte block");
	/* A read's words are any command's. */
	fw_request_read(&entry->txn, entry->address, entry->length);
	header->command = command;
	header->attr = command == FW_READ ? header->attr : 0;
	if (command >= FW_FIRST_WITH_DATA)
		return read_payload(lines, entry, given);
	beats = command == FW_READ
			? 1
			: FW_MIN(fw_beats_touched(entry->address, entry->length), FW_MAX_BEATS);
	if (forbid(lines, KEY(byte_enables) | POISON_KEYS, "a read") ||
	    read_byte(lines, FW_KEY_beats, FW_MAX_BEATS, &beats))
		return -1;
	header->read_beats = FW_MAX(beats, 1) - 1;
	return 0;
}

static int
read_request(const struct fw_lines *lines, struct fw_entry *entry, const struct given *given)
{
	struct fw_txn_header *header = &entry->txn.header;
	const char *fault;

	if (require(lines, KEY(src) | KEY(address)) ||
	    forbid(lines, KEY(offset) | KEY(last) | KEY(token), "a request") ||
	    fw_lines_number(lines, FW_KEY_address, (UINT64_C(1) << FW_ADDRESS_BITS) - 1,
			    &entry->address) ||
	    read_body(lines, entry, given) ||
	    read_byte(lines, FW_KEY_attr, UINT8_MAX, &header->attr) ||
	    read_byte(lines, FW_KEY_meta, UINT8_MAX, &header->meta) ||
	    read_byte(lines, FW_KEY_asi, 3, &header->asi))
		return -1;
	fault = fw_request_fault(header, false);
	if (fault == NULL && header->command == FW_WRITE_FULL &&
	    (entry->address | entry->length) % FW_BEAT != 0)
		fault = "a WriteFull is not whole aligned beats";
	return fault == NULL ? 0 : fw_lines_refuse(lines, "%s", fault);
}

static int
read_poison(const struct fw_lines *lines, struct fw_txn_header *header)
{
	const json_t *beats = lines->values[FW_KEY_poisoned_beats];
	bool poisoned = false;

	if (fw_lines_flag(lines, FW_KEY_poisoned, &poisoned) < 0)
		return -1;
	if (beats == NULL) {
		header->poisoned = poisoned ? (1 << header->beats) - 1 : 0;
		return 0;
	}
	for (size_t index = 0; index < json_array_size(beats) || !json_is_array(beats); index++) {
		const json_t *beat = json_array_get(beats, index);

		if (!json_is_integer(beat) || (uint64_t)json_integer_value(beat) >= header->beats)
			return fw_lines_refuse(
				lines, "poisoned_beats: expected a list of beats from 0 to %d",
				header->beats - 1);
		header->poisoned |= 1 << json_integer_value(beat);
	}
	return 0;
}

static int
require_plaintext(const struct fw_lines *lines)
{
	uint8_t auth_tag[8] = {0};
	bool opened = false;
	size_t length;

	if (fw_lines_flag(lines, FW_KEY_opened, &opened) ||
	    fw_lines_bytes(lines, FW_KEY_auth_tag, auth_tag, sizeof(auth_tag), &length))
		return -1;
	if (fw_load64(auth_tag) != 0 && !opened)
		return fw_lines_refuse(
			lines, "a sealed transaction is ciphertext; decode it with --key-file");
	return 0;
}

static int
read_transaction(const struct fw_lines *lines, struct fw_entry *entry)
{
	uint64_t command = 0, src = 0, dst = 0, tag = (lines->objects - 1) % FW_TAGS;
	struct fw_txn_header *header = &entry->txn.header;
	struct given given = {0};
	const char *fault;

	*entry = (struct fw_entry){
		.place = lines->line,
		.time = entry->time,
		.has_vc = fw_lines_has(lines, FW_KEY_vc),
	};
	if (require_plaintext(lines) || require(lines, KEY(command) | KEY(dst)) ||
	    fw_lines_command(lines, &command) ||
	    fw_lines_number(lines, FW_KEY_src, FW_MAX_ACCELERATORS - 1, &src) ||
	    fw_lines_number(lines, FW_KEY_dst, FW_MAX_ACCELERATORS - 1, &dst) ||
	    fw_lines_number(lines, FW_KEY_tag, FW_TAGS - 1, &tag) ||
	    fw_lines_number(lines, FW_KEY_length, FW_BLOCK, &given.length) ||
	    fw_lines_bytes(lines, FW_KEY_data, given.data, FW_BLOCK, &given.data_length) ||
	    fw_lines_time(lines, FW_KEY_time, &entry->time) ||
	    read_byte(lines, FW_KEY_vc, FW_CHANNELS - 1, &header->vc))
		return -1;
	header->src = src;
	header->dst = dst;
	header->tag = tag;
	header->command = command < FW_READ_RESPONSE ? command : 0;
	if ((command < FW_READ_RESPONSE
		     ? read_request(lines, entry, &given)
		     : read_response(lines, &entry->txn, &given, command == FW_READ_RESPONSE)) ||
	    read_poison(lines, header))
		return -1;
	fault = fw_txn_fault(&entry->txn);
	return fault == NULL ? 1 : fw_lines_refuse(lines, "%s", fault);
}

int
fw_entry_read(struct fw_lines *lines, struct fw_entry *entry)
{
	static const char *const kinds[] = {"request", "response", "violation", NULL};

	for (;;) {
		uint64_t kind = FW_TXN_KINDS + 1;
		int result = fw_lines_next(lines);

		if (result <= 0 || fw_lines_choice(lines, FW_KEY_kind, kinds, &kind) < 0)
			return result == 0 ? 0 : -1;
		if (kind == FW_TXN_KINDS)
			continue;
		result = read_transaction(lines, entry);
		if (result > 0 && kind < FW_TXN_KINDS && kind != entry->txn.header.kind)
			return fw_lines_refuse(lines, "the command is not that of a %s",
					       kinds[kind]);
		return result;
	}
}
