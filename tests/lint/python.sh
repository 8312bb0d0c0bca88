#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The Python files pass flake8.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

need flake8
sources '*.py' | xargs flake8
sources '*.py' | finds_nothing "Python outside tests/ also needs annotations, and mypy here" -v '^tests/'
