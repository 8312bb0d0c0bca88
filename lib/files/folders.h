/* SPDX-License-Identifier: Apache-2.0 */
#include "files/paths.h"
