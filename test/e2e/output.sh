#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# What ulnet-perf and the example print, and that --verify can fail.
source "$(dirname "$0")/lib.sh"
faulty_perf=$2 hello=$3

# shellcheck disable=SC2016 # jq's variables
json_row() {
	run --test "$1" --size 4K --depth 4 --time 0.1 --json --yield
	((status == 0 && $(wc -l <"$out") == 1)) && rows "all(.test == \"$1\" and .depth == $2)"' and all(
		def near($x): (. / $x - 1 | fabs) < 1e-6;
		. as $row
		| keys_unsorted == ["test", "net", "size", "depth", "ops", "seconds", "ops_per_s",
			"mib_per_s", "lat_ns", "errors", "verified", "cores"]
		and .net == "shm" and .size == 4096 and .errors == 0 and .verified == 0
		and .seconds >= 0.1
		and (.ops_per_s | near($row.ops / $row.seconds))
		and (.mib_per_s | near($row.ops_per_s / 256))
		and (.lat_ns | keys_unsorted == ["mean", "p50", "p99", "p999"]
			and .mean > 0 and .p50 > 0 and .p50 <= .p99 and .p99 <= .p999))'
}

half_round_trip() {
	json_row lat 1 && rows 'all(.ops % 2 == 0 and (.lat_ns.mean - 1e9 / .ops_per_s | fabs) < 1)'
}

sweep() {
	run --time 0.01 --yield
	((status == 0)) && [[ ! -s $err ]] && grep -q '^test .* p99 us .* errors$' "$out" &&
		(($(grep -cE '^(lat|put|get) .* [1-9][0-9]* +0$' "$out") == 21)) &&
		grep -q '^get  *1 MiB ' "$out"
}

shortest_run() {
	run --size 8 --time 1e-12 --json --yield
	((status == 0)) && rows 'length == 3 and all(.ops > 0 and .verified > 0)'
}

progress() {
	script -qec "$(printf '%q ' "${perf[@]}" --test put --time 1 --yield)" /dev/null </dev/null >"$out" &&
		grep -q '\[#.*\] .* ops/s' "$out"
}

# caught DAMAGE ARGS...: one operation is spoiled, and exactly that one is counted.
caught() {
	local perf=(env "DAMAGE=$1" "$faulty_perf")
	run "${@:2}" --time 0.03 --json --yield
	said 1 'wrong bytes' && rows 'map(.errors) | add == 1'
}

example() {
	[[ $(timeout 60 "$hello") == 'received "hello, world"' ]]
}

check "JSON for put" json_row put 4
check "JSON for get" json_row get 4
check "lat is half a round trip" half_round_trip
check "the sweep verifies and times every row" sweep
check "the shortest run still moves something" shortest_run
check "a terminal shows progress" progress
for test in lat put get; do
	check "$test: a wrong last byte is caught" caught flip --test "$test" --verify --size 70001
done
check "a wrong byte among pieces is caught" caught flip --test put --verify --size 1M --frags 257
check "a byte between pieces is caught" caught overrun --test get --verify --size 5000 --frags 3
check "a byte after the buffer is caught" caught overrun --test get --verify --size 8
check "a GET that moves nothing is caught" caught stale --test get --verify --size 1
check "the sweep's pass catches a wrong byte" caught flip --size 8
check "the example" example
finish
