#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# --report, as a browser lays it out.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

need chromium

nasty="<img src=x>&amp;'\"<script>.json"
cp "$CONFIGS/burst.json" "$nasty"
exits 0 sim "$nasty" --set workloads.0.bytes=1MiB --report burst.html --json
mv out burst.json
# The same burst is a five-thousandth of this run.
exits 0 sim "$nasty" --set workloads.0.bytes=256 --set workloads.1.start=25ms --set faults=[] \
	--set 'workloads.2={"type": "write", "from": "gpu0", "to": "gpu1", "bytes": 4, "start": "50ms"}' \
	--report long.html
exits 0 sim "$CONFIGS/two-tier-1024.json" --set workloads=[] --report large.html
exits 0 sim "$CONFIGS/rack-72.json" --set 'workloads=[{"type": "barrier"}]' --report planes.html
exits 0 sim "$CONFIGS/balance-lost-link.json" --set workloads.0.bytes=16KiB \
	--set faults.0.link=leaf1:spine0 --report wide.html
exits 1 run "$CONFIGS/processes.json" --node sw0 --wait 10ms --report alone.html
if grep -wiE 'nan|inf' ./*.html; then fail "a figure is not a number"; fi

cp "$SOURCE/tests/e2e/page_probe.html" .
HOME=$PWD timeout -s KILL 120 chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile \
	--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
	--allow-file-access-from-files --dump-dom \
	"file://$PWD/page_probe.html?burst,long,large,planes,wide,alone" >dom 2>chromium.log
printf '%b' "$(sed -n 's|.*<pre id="seen">\(.*\)</pre>.*|\1|p' dom | sed 's/%/\\x/g')" >seen

holds seen 'length == 6 and all(.foreign == 0 and .collisions == [] and .overflows == 0)'
[[ $(jq -r .burst.heading seen) == "$nasty" ]] || fail "the pod's name is not text"
holds seen '.burst | .nodes == 12 and .colours >= 2 and .curves == 2 and .workloads == ["steady", "burst"]'
holds seen '.burst.marks == ["drain leaf0:spine1", "restore leaf0:spine1"]'
holds seen "($(jq .seconds burst.json) * 1e6) as \$us | .burst.burst |
	(.from * \$us - 300 | fabs) < 2 and (.to * \$us - 309 | fabs) < 2"
holds seen '.long | (.burst.from - 0.5 | fabs) < 0.01 and .burst.pixels >= 1 and
	(.queue | ltrimstr("peak ") | tonumber) > 200'
holds seen '.large | .nodes == 1044 and .sections == ["Topology", "Over time"]'
holds seen '.planes.nodes == 81 and .wide.down == 1 and .wide.colours >= 3 and .alone.away == 2'
holds seen '.wide.marks == ["down leaf1:spine0:0 +1"]'
