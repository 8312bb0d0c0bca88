/* SPDX-License-Identifier: Apache-2.0 */
/* Unwinds the caller's thread to its innermost fw_try(), or ends the program. */
#include "base/fatal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct handler {
	jmp_buf place;
	struct fw_error *error;
	struct handler *outer;
};

static _Thread_local struct handler *innermost;

void
fw_fatal(const char *format, ...)
{
	struct fw_error unhandled, *error = innermost != NULL ? innermost->error : &unhandled;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	if (innermost != NULL)
		longjmp(innermost->place, 1);
	fprintf(stderr, "flitway: %s\n", error->text);
	_Exit(1);
}

int
fw_try(void (*body)(void *argument), void *argument, struct fw_error *error)
{
	struct handler handler;

	handler.error = error;
	handler.outer = innermost;
	if (setjmp(handler.place) != 0) {
		innermost = handler.outer;
		return -1;
	}
	innermost = &handler;
	body(argument);
	innermost = handler.outer;
	return 0;
}
