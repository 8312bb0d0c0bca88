/* SPDX-License-Identifier: Apache-2.0 */
/* Prints a listing's heading and the columns that start each line, on the caller's thread. */
#include "decode/listing.h"

#define ORIGIN_HEADING "  frame          time channel session  "

static const char transaction_heading[] =
	ORIGIN_HEADING "command        src  dst  tag vc address      length\n";
static const char flit_heading[] = ORIGIN_HEADING "  position fate         flit\n";

struct fw_record
fw_listing_begin(struct fw_listing *listing, const struct fw_origin *origin, const char *kind)
{
	struct fw_record record = fw_record_begin(listing->output, listing->json);

	if (listing->json) {
		fw_record_string(&record, "kind", kind);
		fw_record_number(&record, "frame", origin->frame);
		fw_record_key(&record, "time");
		fw_record_put_seconds(&record, origin->time, 0);
		fw_record_number(&record, "channel", origin->channel);
		fw_record_hex(&record, "session", origin->session);
		return record;
	}
	if (!listing->has_heading)
		fw_record_put(&record, listing->flits ? flit_heading : transaction_heading);
	listing->has_heading = true;
	fw_record_put_decimal(&record, origin->frame, 7);
	fw_record_put(&record, " ");
	fw_record_put_seconds(&record, origin->time, 3);
	fw_record_put_decimal(&record, origin->channel, 8);
	fw_record_put(&record, " ");
	fw_record_put_hex(&record, origin->session, 8);
	fw_record_put(&record, " ");
	return record;
}
