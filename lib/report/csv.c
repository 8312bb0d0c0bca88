/* SPDX-License-Identifier: Apache-2.0 */
/* Formats each row for the asynchronous writer, on the thread that collects the samples. */
#include "report/csv.h"

#define HEADING "time_us,link,node,tx_bytes,rx_bytes,queue,credit_stalls,starved,lost\n"
#define MOST_DIGITS 20
/* Three names, and nine numbers. */
#define LONGEST_ROW (3 * (FW_MAX_NAME + 1) + 9 * (MOST_DIGITS + 1))

void
fw_csv_write_heading(struct fw_writer *file)
{
	fw_writer_add(file, HEADING, strlen(HEADING));
}

/* printf() would not keep up with a busy switch at one microsecond. */
static char *
put_number(char *out, uint64_t value, int fewest_digits)
{
	char digits[MOST_DIGITS];
	int count = 0;

	for (; value > 0 || count < fewest_digits; value /= 10)
		digits[count++] = (char)('0' + value % 10);
	while (count > 0)
		*out++ = digits[--count];
	return out;
}

void
fw_csv_write_row(struct fw_writer *file, const struct fw_pod *pod, fw_time interval,
		 const struct fw_sample *sample)
{
	const struct fw_pod_link *link = &pod->links[sample->port / 2];
	const fw_time time = sample->interval * interval;
	const uint64_t fields[] = {
		(uint64_t)sample->sent * FW_FLIT,
		(uint64_t)sample->received * FW_FLIT,
		sample->queue,
		sample->credit_stalls,
		sample->starved,
		sample->lost,
	};
	char row[LONGEST_ROW], *out = put_number(row, time / FW_US, 1);

	if (interval % FW_US != 0) {
		*out++ = '.';
		out = put_number(out, time % FW_US, 3);
	}
	*out++ = ',';
	out = stpcpy(out, link->name);
	*out++ = ',';
	out = stpcpy(out, pod->nodes[link->nodes[sample->port % 2]].name);
	for (size_t field = 0; field < FW_COUNT(fields); field++) {
		*out++ = ',';
		out = put_number(out, fields[field], 1);
	}
	*out++ = '\n';
	fw_writer_add(file, row, out - row);
}
