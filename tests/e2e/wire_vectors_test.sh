#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The vectors and captures in tests/wire are what the model there generates, and what it decodes.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

need python3

mkdir made
python3 "$WIRE/generate.py" made
diff --brief --recursive --exclude='*.py' --exclude=__pycache__ made "$WIRE"
for capture in "$WIRE"/*.pcap; do
	python3 "$WIRE/model.py" decode "$capture" | jq -cS . >decoded
	jq -cS . "${capture%.pcap}.jsonl" | cmp - decoded
done
