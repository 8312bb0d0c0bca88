/* SPDX-License-Identifier: Apache-2.0 */
/* Watches the errors that an end receives: it warns, drains the link, and probes it. */
#include "ualink/node.h"
