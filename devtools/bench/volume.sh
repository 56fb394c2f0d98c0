#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# 4 KiB random reads of a file in memory: the volume client on shm, against fio on the file itself
# and through nbdkit. Prints the medians of rounds in which all take turns.
set -euo pipefail

if [[ $# -lt 1 || ! -x $1/app/ulnet-target || ! -x $1/devtools/bench/volume-reads ]]; then
	echo "usage: $0 BUILD_DIR [ROUNDS [DEPTH]], after: ninja -C BUILD_DIR all bench-tools" >&2
	exit 2
fi
build=$(realpath "$1") rounds=${2:-5} depth=${3:-32}
nid=$((100000000 + $$))@shm
read -r target_cpu client_cpu < <(python3 -c 'import os; c = sorted(os.sched_getaffinity(0)); print(c[0], c[-1])')
work=$(mktemp -d -p /dev/shm)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT

# fio_reads OPTION...
fio_reads() {
	fio --name=reads --rw=randread --bs=4k --iodepth="$depth" --time_based --runtime=1 \
		--norandommap --gtod_reduce=1 --output-format=json "$@" |
		sed -n '/^{/,$p' | jq -e '.jobs[0] | select(.error == 0) | .read.iops | round'
}

# await COMMAND...
await() {
	for _ in {1..100}; do
		"$@" && return
		sleep 0.1
	done
	echo "$0: waited in vain for: $*" >&2
	return 1
}

head -c 256M /dev/urandom >"$work/file"
"$build/app/ulnet-target" --lcores "0@$target_cpu" -- --nid "$nid" --volume "v=$work/file" >"$work/log" &
await grep -qs ready "$work/log"
nbdkit -f -U "$work/file.sock" -P "$work/file.pid" file "$work/file" &
nbdkit -f -U "$work/ulnet.sock" -P "$work/ulnet.pid" "$build/app/nbdkit-ulnet-plugin.so" "target=$nid" volume=v &
await test -s "$work/file.pid" -a -s "$work/ulnet.pid"

for ((round = 0; round < rounds; round++)); do
	volume=$(taskset -c "$client_cpu" "$build/devtools/bench/volume-reads" "$nid" v "$depth" 1)
	uring=$(fio_reads --ioengine=io_uring --filename="$work/file")
	file=$(fio_reads --ioengine=nbd --uri="nbd+unix:///?socket=$work/file.sock")
	plugin=$(fio_reads --ioengine=nbd --uri="nbd+unix:///?socket=$work/ulnet.sock")
	echo "[$volume, $uring, $file, $plugin]"
done | jq -rs --arg depth "$depth" '
	def median(f): map(f) | sort | .[length / 2 | floor];
	def ratio(i): map(.[0] / .[i] * 100 | round / 100) | "\(median(.)) (\(min) to \(max))";
	"reads per second at depth \($depth), and the ratio of the volume client to each",
	"volume client on shm       \(median(.[0]))",
	"fio, io_uring              \(median(.[1]))\t\(ratio(1))",
	"fio, nbdkit file plugin    \(median(.[2]))\t\(ratio(2))",
	"fio, nbdkit ulnet plugin   \(median(.[3]))\t\(ratio(3))"'
