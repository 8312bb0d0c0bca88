/* SPDX-License-Identifier: Apache-2.0 */
/* Lists the parts of each control field, and checks their placement, on any thread. */
#include "ualink/tl/field.h"

static const struct fw_field_part credits[] = {
	{"request_commands", FW_CREDITS_REQUEST_COMMANDS},
	{"response_commands", FW_CREDITS_RESPONSE_COMMANDS},
	{"request_data", FW_CREDITS_REQUEST_DATA},
	{"response_data", FW_CREDITS_RESPONSE_DATA},
	{0},
};

static const struct fw_field_part request[] = {
	{"cmd", FW_REQUEST_CMD},   {"vc", FW_REQUEST_VC},	{"asi", FW_REQUEST_ASI},
	{"tag", FW_REQUEST_TAG},   {"pool", FW_REQUEST_POOL},	{"attr", FW_REQUEST_ATTR},
	{"len", FW_REQUEST_LEN},   {"meta", FW_REQUEST_META},	{"addr", FW_REQUEST_ADDR},
	{"src", FW_REQUEST_SRC},   {"dst", FW_REQUEST_DST},	{"cload", FW_REQUEST_CLOAD},
	{"cway", FW_REQUEST_CWAY}, {"beats", FW_REQUEST_BEATS}, {0},
};

static const struct fw_field_part response[] = {
	{"vc", FW_RESPONSE_VC},
	{"tag", FW_RESPONSE_TAG},
	{"pool", FW_RESPONSE_POOL},
	{"len", FW_RESPONSE_LEN},
	{"offset", FW_RESPONSE_OFFSET},
	{"status", FW_RESPONSE_STATUS},
	{"read", FW_RESPONSE_READ},
	{"last", FW_RESPONSE_LAST},
	{"src", FW_RESPONSE_SRC},
	{"dst", FW_RESPONSE_DST},
	{0},
};

static const struct fw_field_part short_request[] = {
	{"cmd", FW_SHORT_REQUEST_CMD},	 {"vc", FW_SHORT_REQUEST_VC},
	{"asi", FW_SHORT_REQUEST_ASI},	 {"tag", FW_SHORT_REQUEST_TAG},
	{"pool", FW_SHORT_REQUEST_POOL}, {"len", FW_SHORT_REQUEST_LEN},
	{"meta", FW_SHORT_REQUEST_META}, {"addr", FW_SHORT_REQUEST_ADDR},
	{"src", FW_SHORT_REQUEST_SRC},	 {"dst", FW_SHORT_REQUEST_DST},
	{"cway", FW_SHORT_REQUEST_CWAY}, {0},
};

static const struct fw_field_part short_beat[] = {
	{"vc", FW_SHORT_RESPONSE_VC},
	{"tag", FW_SHORT_RESPONSE_TAG},
	{"pool", FW_SHORT_RESPONSE_POOL},
	{"dst", FW_SHORT_RESPONSE_DST},
	{"offset", FW_SHORT_BEAT_OFFSET},
	{"last", FW_SHORT_BEAT_LAST},
	{0},
};

static const struct fw_field_part short_response[] = {
	{"vc", FW_SHORT_RESPONSE_VC},
	{"tag", FW_SHORT_RESPONSE_TAG},
	{"pool", FW_SHORT_RESPONSE_POOL},
	{"dst", FW_SHORT_RESPONSE_DST},
	{"len", FW_SHORT_RESPONSE_LEN},
	{"read", FW_SHORT_RESPONSE_READ},
	{0},
};

const struct fw_field_layout fw_field_layouts[FW_FIELD_TYPES] = {
	[FW_FIELD_CREDITS] = {"credits", 1, credits},
	[FW_FIELD_REQUEST] = {"request", 4, request},
	[FW_FIELD_RESPONSE] = {"response", 2, response},
	[FW_FIELD_SHORT_REQUEST] = {"short_request", 2, short_request},
	[FW_FIELD_SHORT_BEAT] = {"short_beat", 1, short_beat},
	[FW_FIELD_SHORT_RESPONSE] = {"short_response", 1, short_response},
};

const char *
fw_control_fault(const uint8_t *control)
{
	for (unsigned int end = FW_CONTROL_SECTORS; end > 0;) {
		const unsigned int type = control[end * FW_SECTOR - 1] >> 4;

		if (type >= FW_FIELD_TYPES)
			return "reserved field type";
		if (end % fw_field_layouts[type].sectors != 0)
			return "a field is not aligned to its size";
		end -= fw_field_layouts[type].sectors;
	}
	return NULL;
}
