/* SPDX-License-Identifier: Apache-2.0 */
/* Formats error messages, on the caller's thread. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int
fw_fail(struct fw_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return -1;
}

int
fw_fail_within(struct fw_error *error, const char *format, ...)
{
	struct fw_error inner = *error;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	fw_error_append(error, ": %s", inner.text);
	return -1;
}

void
fw_error_append(struct fw_error *error, const char *format, ...)
{
	size_t used = strlen(error->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text + used, sizeof(error->text) - used, format, arguments);
	va_end(arguments);
}
