#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# How DPDK is started, and what is said when a CPU or a port cannot be had.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

# No test may see this machine's own devices.
export SYSFS_PCI_DEVICES=$PWD/pci
mkdir -p pci/0000:3b:00.0 runtime
ln -s ../../drivers/ice pci/0000:3b:00.0/driver
star pod.json

cpu=$(grep -Po 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)
RUNTIME_DIRECTORY=$PWD/runtime launch own_arguments pod.json -- -l "$cpu" --no-huge -m 128
completed own_arguments 2097152
[[ -z $(ls runtime) ]] || fail "DPDK left files behind"
refused pod.json -- --no-such-option saying "DPDK cannot start" "unrecognized option"
refused pod.json --set "switches.0.cores=[1023]" saying "sw0" "CPU 1023"

refuse_port() {
	star port.pod "$(ports gpu0 net_null0 "$1")"
	refused port.pod --node sw0 saying "link gpu0:sw0" "port \"$1\"" "${@:2}"
}
refuse_port fw-missing "no such interface" "DPDK: "
refuse_port 0000:ff:1f.7 "no PCI device" "DPDK: "
refuse_port 3b:00.0 "bound to ice" "dpdk-devbind.py"
refuse_port net_missing0 "device string" "DPDK: "
refuse_port "memif:$PWD/missing/link" "directory $PWD/missing:"
refuse_port "memif:$PWD/a,role=client" "rename it"
refuse_port "memif:$PWD/pod.json" "not a socket"

# Only local nodes' ports are looked at. This one opens, but nobody is at its far end.
star port.pod "$(ports gpu0 net_null0 fw-missing)"
start gpu0 port.pod --wait 100ms
finish gpu0 1
says gpu0.err sw0

star half.pod '"ports": {"sw0": "net_null0"}'
refused half.pod saying "link gpu0:sw0" "none for gpu0"

# A signal ends a process that waits for the other end of a FIFO, and no socket is left.
mkfifo fifo
for option in --telemetry --report --trace; do
	RUNTIME_DIRECTORY=$PWD/runtime launch waiter pod.json --serve --control control "$option" fifo
	eventually "the control socket" test -S control
	# The signal may come before the wait, or during it.
	[[ $option == --report ]] || sleep 0.5
	stop waiter TERM 1
	says waiter.err "stopped by a signal while it was starting" fifo
	[[ ! -e control && -z $(ls runtime) ]] || fail "$option: a socket was left behind"
done
exec {silent_writer}<>fifo
launch waiter pod.json --control control --trace fifo
eventually "the control socket" test -S control
stop waiter TERM 1
exec {silent_writer}>&-
