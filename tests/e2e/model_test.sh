#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The models of the protocols hold, and each fails without what makes it safe.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

need spin

# verify MODEL [SWITCH]: searches all of its states, and leaves what spin says in ./out.
verify() {
	spin -a ${2:+"-D$2"} "$SOURCE/tests/model/$1.pml" >out
	cc -O1 -w -DSAFETY pan.c -o pan
	./pan -m100000 -w26 >out
}

holds_in() {
	verify "$@"
	says out "errors: 0"
	! grep -E "too small|Search not completed" out || fail "the search of $* was cut short"
}

fails_in() {
	verify "$@"
	says out "assertion violated" "errors: 1"
}

holds_in connection
holds_in connection ONE_PATH
fails_in connection NO_TOKEN
fails_in connection NO_FLUSH
holds_in group
fails_in group NO_GENERATION
holds_in small
for switch in NO_COPY NO_ASKING NO_HANDOVER FREES_SOONER PASSES_OPEN NO_WARNING LEAF_DECIDES \
	NO_HISTORY TRUSTS_ROOT; do
	fails_in small $switch
done
