/* SPDX-License-Identifier: Apache-2.0 */
#include "report/csv.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

#define HEADING "time_us,link,node,tx_bytes,rx_bytes,queue,credit_stalls,starved,lost\n"
#define MOST_DIGITS 20
/* Three names, and nine numbers. */
#define LONGEST_ROW (3 * (FW_MAX_NAME + 1) + 9 * (MOST_DIGITS + 1))

struct fw_csv {
	int descriptor;
	fw_time interval;
	char **labels; /* by port: its two fields */
	uint32_t port_count;
	off_t size; /* of the file */
	size_t used;
	char buffer[1 << 16];
};

struct fw_csv *
fw_csv_create(int descriptor, const struct fw_pod *pod, fw_time interval)
{
	struct fw_csv *csv = fw_calloc(1, sizeof(*csv));

	csv->descriptor = descriptor;
	csv->interval = interval;
	csv->port_count = 2 * pod->link_count;
	csv->labels = fw_calloc(csv->port_count, sizeof(*csv->labels));
	for (uint32_t port = 0; port < csv->port_count; port++) {
		const struct fw_pod_link *link = &pod->links[port / 2];

		csv->labels[port] =
			fw_format(",%s,%s", link->name, pod->nodes[link->nodes[port % 2]].name);
	}
	csv->used = stpcpy(csv->buffer, HEADING) - csv->buffer;
	return csv;
}

/* Half a row would be read as a whole one with a smaller number. */
static int
cut_partial_row(const struct fw_csv *csv, size_t written)
{
	const int cause = errno;
	const char *last = memrchr(csv->buffer, '\n', written);

	while (ftruncate(csv->descriptor, csv->size + (last == NULL ? 0 : last + 1 - csv->buffer)) <
		       0 &&
	       errno == EINTR)
		continue;
	errno = cause;
	return -1;
}

static int
flush(struct fw_csv *csv)
{
	for (size_t written = 0; written < csv->used;) {
		const ssize_t count =
			write(csv->descriptor, csv->buffer + written, csv->used - written);

		if (count < 0 && errno != EINTR)
			return cut_partial_row(csv, written);
		written += FW_MAX(count, 0);
	}
	csv->size += (off_t)csv->used;
	csv->used = 0;
	return 0;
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

static void
add_row(struct fw_csv *csv, const struct fw_sample *sample)
{
	const fw_time time = sample->interval * csv->interval;
	const uint64_t fields[] = {
		(uint64_t)sample->sent * FW_FLIT,
		(uint64_t)sample->received * FW_FLIT,
		sample->queue,
		sample->credit_stalls,
		sample->starved,
		sample->lost,
	};
	char *out = put_number(csv->buffer + csv->used, time / FW_US, 1);

	if (csv->interval % FW_US != 0) {
		*out++ = '.';
		out = put_number(out, time % FW_US, 3);
	}
	out = stpcpy(out, csv->labels[sample->port]);
	for (size_t field = 0; field < FW_COUNT(fields); field++) {
		*out++ = ',';
		out = put_number(out, fields[field], 1);
	}
	*out++ = '\n';
	csv->used = out - csv->buffer;
}

int
fw_csv_write(struct fw_csv *csv, const struct fw_sample *samples, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		if (sizeof(csv->buffer) - csv->used < LONGEST_ROW && flush(csv) < 0)
			return -1;
		add_row(csv, &samples[index]);
	}
	return flush(csv);
}

int
fw_csv_close(struct fw_csv *csv)
{
	int descriptor;

	if (csv == NULL)
		return 0;
	descriptor = csv->descriptor;
	for (uint32_t port = 0; port < csv->port_count; port++)
		free(csv->labels[port]);
	free(csv->labels);
	free(csv);
	return close(descriptor);
}
