/* SPDX-License-Identifier: Apache-2.0 */
/* Parses and formats quantities with units, on any thread. */
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KILO UINT64_C(1000)
#define MEGA (KILO * KILO)
#define GIGA (KILO * MEGA)
#define TERA (KILO * GIGA)
#define KIBI (UINT64_C(1) << 10)
#define MEBI (UINT64_C(1) << 20)
#define GIBI (UINT64_C(1) << 30)
#define TEBI (UINT64_C(1) << 40)

typedef unsigned __int128 wide;

/* Digits past this are dropped, which leaves room to multiply by any unit. */
#define MOST_DIGITS ((wide)TERA * TERA)

struct unit {
	const char *name;
	uint64_t scale;
};

struct quantity {
	const char *noun;
	const char *advice;
	const struct unit *units;
	bool prefixed;
};

/* digits x 10^exponent */
struct number {
	wide digits;
	long exponent;
	bool truncated;
};

static const struct unit prefixes[] = {
	{"", 1},      {"k", KILO},  {"m", MEGA},  {"g", GIGA},	{"t", TERA},
	{"ki", KIBI}, {"mi", MEBI}, {"gi", GIBI}, {"ti", TEBI}, {NULL, 0},
};

static const struct unit size_units[] = {{"", 1}, {"B", 1}, {"bytes", 1}, {NULL, 0}};

static const struct unit time_units[] = {
	{"", FW_SECOND},	 {"ns", 1},	{"us", FW_US},	  {"\u00b5s", FW_US},
	{"\u03bcs", FW_US},	 {"ms", FW_MS}, {"s", FW_SECOND}, {"min", 60 * FW_SECOND},
	{"h", 3600 * FW_SECOND}, {NULL, 0},
};

static const struct unit rate_units[] = {
	{"", 1}, {"bps", 1}, {"b/s", 1}, {"bit/s", 1}, {"Bps", 8}, {"B/s", 8}, {NULL, 0},
};

static const struct unit no_units[] = {{"", 1}, {NULL, 0}};

static const struct quantity sizes = {
	"size", "give bytes, or a unit: B, kB, MB, GB, TB, KiB, MiB, GiB, TiB", size_units, true};
static const struct quantity times = {"time", "give seconds, or a unit: ns, us, ms, s, min, h",
				      time_units, false};
static const struct quantity rates = {
	"rate", "give bits a second, or a unit: bps, kbps, Mbps, Gbps, Tbps (GBps for bytes)",
	rate_units, true};
static const struct quantity counts = {"whole number", "give digits with no unit", no_units, false};

/* Unlike tolower(), the same in every locale. */
static int
lower(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static const char *
skip_spaces(const char *text)
{
	static const char no_break[] = "\u00a0";

	for (;;) {
		text += strspn(text, " \t");
		if (strncmp(text, no_break, strlen(no_break)) != 0)
			return text;
		text += strlen(no_break);
	}
}

/* These scanners return the end of the number, or NULL if there is none. */
static const char *
scan_hexadecimal(const char *text, struct number *number)
{
	size_t length = strspn(text, "0123456789abcdefABCDEF");

	for (size_t i = 0; i < length && number->digits <= UINT64_MAX; i++)
		number->digits = number->digits * 16 + (isdigit((unsigned char)text[i])
								? text[i] - '0'
								: lower(text[i]) - 'a' + 10);
	return length > 0 ? text + length : NULL;
}

static const char *
scan_exponent(const char *text, struct number *number)
{
	const char *digit = text + 1 + (text[1] == '-' || text[1] == '+');
	long exponent = 0;

	if (!isdigit((unsigned char)*digit))
		return NULL;
	for (; isdigit((unsigned char)*digit); digit++)
		exponent = FW_MIN(exponent * 10 + *digit - '0', (long)GIGA);
	number->exponent += text[1] == '-' ? -exponent : exponent;
	return digit;
}

static const char *
scan_decimal(const char *text, struct number *number)
{
	bool fraction = false;

	if (!isdigit((unsigned char)text[text[0] == '.']))
		return NULL;
	for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
		} else if (number->digits < MOST_DIGITS) {
			number->digits = number->digits * 10 + (*text - '0');
			number->exponent -= fraction;
		} else {
			number->exponent += !fraction;
			number->truncated |= *text != '0';
		}
	}
	return lower(*text) == 'e' ? scan_exponent(text, number) : text;
}

static uint64_t
find_unit(const struct unit *units, const char *text)
{
	for (; units->name != NULL; units++) {
		size_t length = strlen(units->name);

		if (strncmp(text, units->name, length) == 0 && *skip_spaces(text + length) == '\0')
			return units->scale;
	}
	return 0;
}

/* 0 if the unit is unknown. A prefix has any case, and needs a unit: "64M" could mean two sizes. */
static uint64_t
scale_of(const struct quantity *quantity, const char *text)
{
	if (!quantity->prefixed || *text == '\0')
		return find_unit(quantity->units, text);
	for (const struct unit *prefix = prefixes; prefix->name != NULL; prefix++) {
		size_t length = 0;
		uint64_t scale;

		while (prefix->name[length] != '\0' && lower(text[length]) == prefix->name[length])
			length++;
		if (prefix->name[length] != '\0' || *skip_spaces(text + length) == '\0')
			continue;
		scale = find_unit(quantity->units, text + length);
		if (scale != 0)
			return scale * prefix->scale;
	}
	return 0;
}

/* Rounds to the nearest. Any result past UINT64_MAX only means too large. */
static wide
multiply(struct number number, uint64_t scale, bool *exact)
{
	wide value = number.digits * scale;
	unsigned int last_dropped = 0;

	*exact = !number.truncated;
	for (; number.exponent > 0 && value != 0 && value <= UINT64_MAX; number.exponent--)
		value *= 10;
	for (; number.exponent < 0 && value != 0; number.exponent++) {
		last_dropped = value % 10;
		*exact &= last_dropped == 0;
		value /= 10;
	}
	return value + (number.exponent == 0 && last_dropped >= 5);
}

static int
parse(const struct quantity *quantity, const char *text, uint64_t *result, struct fw_error *error)
{
	const char *start = skip_spaces(text), *end;
	struct number number = {0};
	uint64_t scale;
	bool exact;
	wide value;

	if (*start == '-')
		return fw_fail(error, "\"%.64s\": a %s cannot be negative", text, quantity->noun);
	start += *start == '+';
	if (start[0] == '0' && lower(start[1]) == 'x')
		end = scan_hexadecimal(start + 2, &number);
	else
		end = scan_decimal(start, &number);
	scale = end != NULL ? scale_of(quantity, skip_spaces(end)) : 0;
	if (scale == 0)
		return fw_fail(error, "\"%.64s\" is not a %s; %s", text, quantity->noun,
			       quantity->advice);
	value = multiply(number, scale, &exact);
	if (value > UINT64_MAX)
		return fw_fail(error, "\"%.64s\" is too large", text);
	if (!exact && scale == 1 && (quantity == &sizes || quantity == &counts))
		return fw_fail(error, "\"%.64s\" is not a whole number", text);
	if (!exact && value == 0)
		return fw_fail(error, "\"%.64s\" is too small: it would round to 0", text);
	*result = value;
	return 0;
}

int
fw_parse_size(const char *text, uint64_t *bytes, struct fw_error *error)
{
	return parse(&sizes, text, bytes, error);
}

int
fw_parse_time(const char *text, fw_time *time, struct fw_error *error)
{
	return parse(&times, text, time, error);
}

int
fw_parse_rate(const char *text, uint64_t *bits_per_second, struct fw_error *error)
{
	return parse(&rates, text, bits_per_second, error);
}

int
fw_parse_count(const char *text, uint64_t *count, struct fw_error *error)
{
	return parse(&counts, text, count, error);
}

int
fw_parse_chance(const char *text, double *chance, struct fw_error *error)
{
	static const struct unit shares[] = {{"", 1}, {"%", 100}, {NULL, 0}};
	const char *start = skip_spaces(text);
	const char *end = scan_decimal(start, &(struct number){0});
	uint64_t whole = end != NULL ? find_unit(shares, skip_spaces(end)) : 0;
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	double value;

	if (plain == NULL)
		return fw_fail(error, "cannot load the C locale");
	value = strtod_l(start, NULL, plain);
	freelocale(plain);
	if (whole == 0 || value > (double)whole)
		return fw_fail(error, "\"%.64s\" is not a chance; give 0 to 1, or 0%% to 100%%",
			       text);
	*chance = value / (double)whole;
	return 0;
}

/* In the first of `units` that needs at most `decimals` decimals. The last has scale 1. */
static struct fw_text
format(uint64_t value, const struct unit *units, int decimals)
{
	uint64_t steps = 1, fraction;
	struct fw_text result;
	char tail[8] = "";

	for (int i = 0; i < decimals; i++)
		steps *= 10;
	while (units->scale > 1 && (value < units->scale || value % (units->scale / steps) != 0))
		units++;
	fraction = value % units->scale * steps / units->scale;
	for (; fraction != 0 && fraction % 10 == 0; fraction /= 10)
		decimals--;
	if (fraction != 0)
		snprintf(tail, sizeof(tail), ".%0*u", decimals, (unsigned int)fraction);
	snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s%s", value / units->scale, tail,
		 units->name);
	return result;
}

struct fw_text
fw_size_text(uint64_t bytes)
{
	static const struct unit units[] = {
		{"TiB", TEBI}, {"TB", TERA}, {"GiB", GIBI}, {"GB", GIGA},
		{"MiB", MEBI}, {"MB", MEGA}, {"KiB", KIBI}, {"B", 1},
	};

	return format(bytes, units, 0);
}

struct fw_text
fw_time_text(fw_time time)
{
	static const struct unit units[] = {
		{"s", FW_SECOND}, {"ms", FW_MS}, {"us", FW_US}, {"ns", 1}};

	return time == 0 ? (struct fw_text){"0s"} : format(time, units, 3);
}

struct fw_text
fw_rate_text(uint64_t bits_per_second)
{
	static const struct unit units[] = {
		{"Tbps", TERA}, {"Gbps", GIGA}, {"Mbps", MEGA}, {"kbps", KILO}, {"bps", 1}};

	return format(bits_per_second, units, 3);
}

struct fw_text
fw_count_text(uint64_t count)
{
	return format(count, no_units, 0);
}
