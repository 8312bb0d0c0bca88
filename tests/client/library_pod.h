/* SPDX-License-Identifier: Apache-2.0 */
/* Four accelerators in this one process, joined to a switch that the test's script has started. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include <flitway.h>

#include <cmocka.h>

#define RANKS 4
#define PATIENCE_US 30000000
#define REGION (UINT64_C(1) << 40)
#define CASE(name) static void name(__attribute__((unused)) void **state)

#define assert_ok(status) expect_status(status, FLITWAY_OK, "", __FILE__, __LINE__)
#define assert_fails(status, wanted, text) expect_status(status, wanted, text, __FILE__, __LINE__)

extern const char *pod_file;
extern struct flitway_node *nodes[RANKS];
extern struct flitway_group *groups[RANKS]; /* of all four */
extern struct flitway_request *requests[RANKS];

void expect_status(int status, int wanted, const char *text, const char *file, int line);

int join_all(void **state);
int leave_all(void **state);

/* Each of `requests` succeeds. */
void finish_all(void);

/* The cases in which something goes wrong. The last kills the switch. */
int run_faults(int switch_pid);

/* The cases in which a process is killed and comes back. They start the switch themselves. */
int run_returns(const char *flitway, bool has_outage);
