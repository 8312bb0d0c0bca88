#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway in a host that forks, has a locale, and passes buffers that collide.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

programs=$(dirname "$FLITWAY")/tests/client

# pod FILE KEYS: with more keys for gpu0's link.
pod() {
	cat >"$1" <<-END
		{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-3]"}],
		 "links": [{"from": "gpu0", "to": "sw0", "timeout": "3600s", $2},
		           {"from": "gpu[1-3]", "to": "sw0"}]}
	END
}

pod shared.json '"delay": "1.5us", "rate": "UNLIMITED", "impair": {"loss": 0.0}'
launch switch shared.json --node sw0 --serve
"$programs/library_buffers" shared.json
stop switch INT

launch switch shared.json --node sw0,gpu1 --serve
for cases in 'fork*' 'helpers*' 'limits*'; do
	"$programs/library_host" shared.json "$cases"
done
pod fraction.json '"impair": {"loss": 1.5}'
localedef -i tr_TR -f ISO-8859-9 ./tr_TR || fail "the test needs the package locales"
LOCPATH=$PWD "$programs/library_host" shared.json 'locale*'
stop switch INT

pod memif.json "$(ports gpu0 "memif:$PWD/memif" "memif:$PWD/memif")"
launch switch memif.json --node sw0,gpu1 --serve
for cases in 'helpers*' 'limits*'; do
	"$programs/library_host" memif.json "$cases"
done
stop switch INT
