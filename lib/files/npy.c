/* SPDX-License-Identifier: Apache-2.0 */
/* Parses and formats the header of a .npy file. Any thread may call it. */
#include "files/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_LENGTH 6
#define LENGTH_OFFSET 8 /* after the magic and two bytes of version */
#define DATA_ALIGNMENT 64
#define MAX_STRING 32

static const char *const type_codes[FW_DTYPES] = {
	[FW_INT8] = "i1",    [FW_INT16] = "i2",	  [FW_INT32] = "i4",  [FW_INT64] = "i8",
	[FW_UINT8] = "u1",   [FW_UINT16] = "u2",  [FW_UINT32] = "u4", [FW_UINT64] = "u8",
	[FW_FP8E4M3] = "V1", [FW_FP8E5M2] = "V1", [FW_BF16] = "V2",   [FW_FP16] = "f2",
	[FW_FP32] = "f4",    [FW_FP64] = "f8",
};

/* What some writers put for the types of ml_dtypes, though NumPy cannot read it back. */
static const char *const type_names[FW_DTYPES] = {
	[FW_FP8E5M2] = "f1",
	[FW_BF16] = "bfloat16",
};

/* Walks the Python dictionary that makes up the header. */
struct parser {
	const uint8_t *bytes;
	size_t at;
	struct fw_npy_header *header;
	struct fw_error *error;
};

/* The next character that is not white space, or -1 at the end. */
static int
peek(struct parser *parser)
{
	for (; parser->at < parser->header->length; parser->at++) {
		uint8_t next = parser->bytes[parser->at];

		if (next != ' ' && (next < '\t' || next > '\r'))
			return next;
	}
	return -1;
}

static bool
take(struct parser *parser, const char *word)
{
	size_t length = strlen(word);

	if (peek(parser) < 0 || parser->header->length - parser->at < length ||
	    memcmp(parser->bytes + parser->at, word, length) != 0)
		return false;
	parser->at += length;
	return true;
}

static int
expected(const struct parser *parser, const char *what)
{
	return fw_fail(parser->error, "bad .npy header at byte %zu: expected %s", parser->at, what);
}

static int
parse_string(struct parser *parser, char text[MAX_STRING])
{
	size_t length = 0;

	take(parser, "u"); /* Python 2 */

	int quote = peek(parser);

	if (quote != '\'' && quote != '"')
		return expected(parser, "a string");
	while (++parser->at < parser->header->length && length < MAX_STRING) {
		uint8_t next = parser->bytes[parser->at];

		if (next == quote) {
			text[length] = '\0';
			parser->at++;
			return 0;
		}
		text[length++] = next >= ' ' && next <= '~' ? next : '?';
	}
	return expected(parser, "the end of the string");
}

static const char *
describe_kind(const char *code)
{
	/* A word is a name, and not a letter with a size. */
	switch (code[0] != '\0' && code[1] >= 'a' ? '\0' : code[0]) {
	case 'O':
		return "Python objects";
	case 'c':
		return "complex numbers";
	case 'b':
	case '?':
		return "bool values";
	case 'S':
	case 'U':
		return "strings";
	case 'M':
	case 'm':
		return "dates or times";
	default:
		return "elements of an unsupported type";
	}
}

static int
parse_descr(struct parser *parser)
{
	struct fw_npy_header *header = parser->header;
	char descr[MAX_STRING] = "";

	if (peek(parser) == '[' || peek(parser) == '(')
		return fw_fail(parser->error, "holds a structured array; save one field of it");
	if (parse_string(parser, descr) < 0)
		return -1;

	const char *code = descr + (strspn(descr, "<>|=") > 0);

	header->big_endian = descr[0] == '>';
	for (enum fw_dtype dtype = 0; dtype < FW_DTYPES; dtype++) {
		const bool is_named =
			type_names[dtype] != NULL && strcmp(code, type_names[dtype]) == 0;

		if (is_named || strcmp(code, type_codes[dtype]) == 0) {
			header->dtype = fw_npy_is_untyped(dtype) && !is_named ? FW_DTYPES : dtype;
			header->element_size = fw_dtype_size(dtype);
			return 0;
		}
	}
	return fw_fail(parser->error,
		       "holds %s ('%s'); convert them to integers or floats of 64 bits or less",
		       describe_kind(code), descr);
}

static int
parse_order(struct parser *parser)
{
	parser->header->fortran_order = take(parser, "True");
	if (parser->header->fortran_order || take(parser, "False"))
		return 0;
	return expected(parser, "True or False");
}

static int
parse_size(struct parser *parser, uint64_t *size)
{
	if (peek(parser) < '0' || peek(parser) > '9')
		return expected(parser, "the size of a dimension");
	for (*size = 0; parser->at < parser->header->length; parser->at++) {
		unsigned int digit = parser->bytes[parser->at] - '0';

		if (digit > 9)
			break;
		if (*size > ((uint64_t)INT64_MAX - digit) / 10)
			return fw_fail(parser->error, "a dimension of its shape is too large");
		*size = *size * 10 + digit;
	}
	take(parser, "L"); /* Python 2 */
	return 0;
}

static int
parse_shape(struct parser *parser)
{
	struct fw_shape *shape = &parser->header->shape;

	if (!take(parser, "("))
		return expected(parser, "a shape in parentheses");
	for (shape->dimensions = 0; !take(parser, ")"); shape->dimensions++) {
		if (shape->dimensions == FW_MAX_DIMENSIONS)
			return fw_fail(parser->error, "has more than %d dimensions",
				       FW_MAX_DIMENSIONS);
		if (parse_size(parser, &shape->sizes[shape->dimensions]) < 0)
			return -1;
		if (!take(parser, ",") && peek(parser) != ')')
			return expected(parser, "',' or ')'");
	}
	return 0;
}

static int
parse_dictionary(struct parser *parser)
{
	static const struct {
		const char *name;
		int (*parse)(struct parser *parser);
	} keys[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
	bool seen[FW_COUNT(keys)] = {false};

	if (!take(parser, "{"))
		return expected(parser, "'{'");
	while (!take(parser, "}")) {
		char name[MAX_STRING] = "";
		size_t key = 0;

		if (parse_string(parser, name) < 0)
			return -1;
		while (key < FW_COUNT(keys) && strcmp(name, keys[key].name) != 0)
			key++;
		if (key == FW_COUNT(keys))
			return fw_fail(parser->error, "unknown key '%s' in the .npy header", name);
		if (!take(parser, ":"))
			return expected(parser, "':'");
		if (keys[key].parse(parser) < 0)
			return -1;
		seen[key] = true;
		if (!take(parser, ",") && peek(parser) != '}')
			return expected(parser, "',' or '}'");
	}
	for (size_t key = 0; key < FW_COUNT(keys); key++)
		if (!seen[key])
			return fw_fail(parser->error, "the .npy header lacks '%s'", keys[key].name);
	while (peek(parser) == '\0')
		parser->at++;
	return peek(parser) < 0 ? 0 : expected(parser, "only padding");
}

bool
fw_npy_has_magic(const uint8_t *bytes, size_t length)
{
	return length >= MAGIC_LENGTH && memcmp(bytes, MAGIC, MAGIC_LENGTH) == 0;
}

int
fw_npy_parse(const uint8_t *bytes, size_t length, struct fw_npy_header *header,
	     struct fw_error *error)
{
	struct parser parser = {.bytes = bytes, .header = header, .error = error};
	uint32_t text_length = 0;

	if (length < LENGTH_OFFSET + sizeof(text_length))
		return fw_fail(error, "cut off in the .npy header, after %zu bytes", length);
	if (!fw_npy_has_magic(bytes, length))
		return fw_fail(error, "is no .npy file: it does not start with \\x93NUMPY");

	unsigned int major = bytes[MAGIC_LENGTH], minor = bytes[MAGIC_LENGTH + 1];
	size_t length_size = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t);

	if (major < 1 || major > 3 || minor != 0)
		return fw_fail(error, ".npy version %u.%u is not 1.0, 2.0 or 3.0", major, minor);
	memcpy(&text_length, bytes + LENGTH_OFFSET, length_size);
	parser.at = LENGTH_OFFSET + length_size;
	*header = (struct fw_npy_header){.length = parser.at + text_length};
	if (header->length > FW_NPY_MAX_HEADER)
		return fw_fail(error, "a .npy header of %zu bytes is over the limit of %d",
			       header->length, FW_NPY_MAX_HEADER);
	if (header->length > length)
		return fw_fail(error, "cut off in the .npy header, after %zu of %zu bytes", length,
			       header->length);
	if (parse_dictionary(&parser) < 0)
		return -1;
	header->count = fw_shape_count(&header->shape);
	if (header->count > INT64_MAX / FW_MAX(header->element_size, 1))
		return fw_fail(error, "its shape is too large for any file");
	return 0;
}

char *
fw_npy_format(enum fw_dtype dtype, const struct fw_shape *shape, size_t *length)
{
	const size_t text_offset = LENGTH_OFFSET + sizeof(uint16_t);
	char order = fw_npy_is_untyped(dtype) || fw_dtype_size(dtype) == 1 ? '|' : '<';
	char *sizes = fw_shape_text(shape);
	char *text = fw_format("{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }", order,
			       type_codes[dtype], sizes);

	*length = ((text_offset + strlen(text)) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT;

	int padded = *length - text_offset;
	char *header = fw_format(MAGIC "%c%c%c%c%-*s\n", 1, 0, padded % 256, padded / 256,
				 padded - 1, text);

	free(text);
	free(sizes);
	return header;
}

uint64_t
fw_shape_count(const struct fw_shape *shape)
{
	uint64_t count = 1;

	for (unsigned int i = 0; i < shape->dimensions; i++)
		if (__builtin_mul_overflow(count, shape->sizes[i], &count))
			count = UINT64_MAX;
	return count;
}

bool
fw_shape_equal(const struct fw_shape *a, const struct fw_shape *b)
{
	return a->dimensions == b->dimensions &&
	       memcmp(a->sizes, b->sizes, a->dimensions * sizeof(a->sizes[0])) == 0;
}

char *
fw_shape_text(const struct fw_shape *shape)
{
	char sizes[FW_MAX_DIMENSIONS * sizeof(", 18446744073709551615")] = "";
	size_t used = 0;

	for (unsigned int i = 0; i < shape->dimensions; i++)
		used += snprintf(sizes + used, sizeof(sizes) - used, "%s%" PRIu64,
				 i > 0 ? ", " : "", shape->sizes[i]);
	return fw_format("(%s%s)", sizes, shape->dimensions == 1 ? "," : "");
}
