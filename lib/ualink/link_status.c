/* SPDX-License-Identifier: Apache-2.0 */
/* Drains and folds: what each end wants of a link, and what follows from both. */
#include "ualink/node.h"
