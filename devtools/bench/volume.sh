#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The nbdkit plugin beside nbdkit's file plugin, on a file in memory. Prints the medians of rounds
# in which the two take turns. To give the target a CPU of its own, as on another host, name that CPU
# and run this script on the others with taskset.
set -euo pipefail

if [[ $# -lt 1 || ! -x $1/app/ulnet-target || ! -e $1/app/nbdkit-ulnet-plugin.so ]]; then
	echo "usage: $0 BUILD_DIR [ROUNDS [MILLISECONDS [shm|tcp [TARGET_CPU]]]], after: ninja -C BUILD_DIR" >&2
	exit 2
fi
build=$(realpath "$1") rounds=${2:-11} ms=${3:-1000} mib=256
nid=$((100000000 + $$))@shm port=$((10000 + $$ % 20000))
[[ ${4:-shm} == shm ]] || nid=127.0.0.1@$4
work=$(mktemp -d -p /dev/shm)
trap 'jobs -p | xargs -r kill || true; wait; rm -rf "$work"' EXIT

# await COMMAND...
await() {
	for _ in {1..500}; do
		"$@" && return
		sleep 0.02
	done
	echo "$0: waited in vain for: $*" >&2
	return 1
}

# fio_rate read|write URI: I/Os a second.
fio_rate() {
	fio --name=job --ioengine=nbd --uri="$2" --rw="rand$1" --bs=4k --iodepth=32 --time_based \
		--runtime="${ms}ms" --norandommap --gtod_reduce=1 --output-format=json |
		sed -n '/^{/,$p' | jq -e ".jobs[0] | select(.error == 0) | .$1.iops"
}

# copy_rate read|write URI: MiB a second.
copy_rate() {
	local began=${EPOCHREALTIME/[.,]/} ends=("$2" null:)
	[[ $1 == read ]] || ends=("$work/source" "$2")
	nbdcopy "${ends[@]}" && echo $((mib * 1000000 / (${EPOCHREALTIME/[.,]/} - began)))
}

# serve file|ulnet SOCKET
serve() {
	local plugin=(file "$work/file")
	[[ $1 == file ]] || plugin=("$build/app/nbdkit-ulnet-plugin.so" "target=$nid" "port=$port" volume=v)
	rm -f "$2" "$2.pid"
	nbdkit -f -U "$2" -P "$2.pid" "${plugin[@]}" &
	await test -s "$2.pid"
}

# compare NAME FUNCTION read|write: one round of a case. The plugin that goes first alternates.
compare() {
	local -A rate
	local order=(file ulnet) plugin socket
	((round % 2)) && order=(ulnet file)
	for plugin in "${order[@]}"; do
		socket=$work/$plugin.$2
		[[ -e $socket.pid ]] || serve "$plugin" "$socket"
		rate[$plugin]=$("$2" "$3" "nbd+unix:///?socket=$socket")
		# nbdkit 1.32 can abort when fio disconnects, so each of fio's runs gets a new one.
		if [[ $2 == fio_rate ]]; then
			kill $! || true
			wait $! || true
			rm -f "$socket.pid"
		fi
	done
	echo "{\"case\": \"$1\", \"file\": ${rate[file]}, \"ulnet\": ${rate[ulnet]}}"
}

head -c "${mib}M" /dev/urandom | tee "$work/source" >"$work/file"
${5:+taskset -c "$5"} "$build/app/ulnet-target" --nid "$nid" --port "$port" --state-dir "$work" \
	--volume "v=$work/file" >"$work/log" &
await grep -qs ready "$work/log"

for ((round = 0; round < rounds; round++)); do
	for op in read write; do
		compare "fio, 4 KiB ${op}s at depth 32 (I/O/s)" fio_rate "$op"
		compare "nbdcopy, ${op}s (MiB/s)" copy_rate "$op"
	done
done >"$work/rows"

jq -rs '
	def median(f): map(f) | sort | .[length / 2 | floor];
	["case", "file", "ulnet", "ratio (lowest to highest)"],
	(group_by(.case)[] | [.[0].case, median(.file | round), median(.ulnet | round),
		(map(.ulnet / .file * 100 | round / 100) | "\(median(.)) (\(min) to \(max))")]) | @tsv' "$work/rows" |
	expand -t 42,52,62
