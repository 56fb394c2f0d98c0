#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# What ulnet-perf and the example print, and that --verify can fail.
source "$(dirname "$0")/lib.sh"
faulty_perf=$2 hello=$3

# shellcheck disable=SC2016 # jq's variables
json_row() {
	run --test "$1" --size 4K --depth "$2" --time 0.1 --json --yield
	((status == 0 && $(wc -l <"$out") == 1)) && rows "all(.test == \"$1\" and .depth == $2)"' and all(
		def near($x): (. / $x - 1 | fabs) < 1e-6;
		. as $row
		| keys_unsorted[:12] == ["test", "net", "size", "depth", "ops", "seconds", "ops_per_s",
			"mib_per_s", "lat_ns", "errors", "verified", "cores"]
		and .net == "shm" and .size == 4096 and .errors == 0 and .verified == 0
		and .seconds >= 0.1
		and (.ops_per_s | near($row.ops / $row.seconds))
		and (.mib_per_s | near($row.ops_per_s / 256))
		and (.lat_ns | keys_unsorted == ["mean", "p50", "p99", "p999", "max"]
			and .mean > 0 and .p50 > 0 and .p50 <= .p99 and .p99 <= .p999 and .p999 <= .max))'
}

names_its_setting() {
	local version
	version=$("${perf[@]}" --version)
	run --test put --time 0.01 --json --yield --set peer_credits=17 --memory user --frags 2
	((status == 0)) && rows "all(.version == \"${version##* }\""' and .driver == "shm" and
		.tunables.peer_credits == "17" and .memory == "user" and .frags == 2 and .idle == "yield"
		and .cpu_percent.client > 0 and .cpu_percent.server > 0)'
}

# shellcheck disable=SC2016 # jq's variables
lists() {
	run --test get,lat --size 100,1K-5000 --depth 2 --time 0.001 --json --yield
	((status == 0)) && rows 'map([.test, .size, .depth]) ==
		[(["get", 2], ["lat", 1]) as [$test, $depth] | (100, 1024, 2048, 4096, 5000) | [$test, ., $depth]]'
}

csv() {
	run --test put,get --size 512 --time 0.01 --csv --yield
	((status == 0)) && awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; width = NF }
		NR > 1 && NF == width && $at["size"] == 512 && $at["lat_ns_p50"] > 0 { tests = tests $1 }
		END { exit tests != "\"put\"\"get\"" }' "$out"
}

# With --verify every operation is a sample.
histogram() {
	run --test get --verify --time 0.02 --histogram --json --yield
	((status == 0)) && rows 'all((.histogram | map(.count) | add) == .ops and
		.histogram[-1].from_ns <= .lat_ns.max and .lat_ns.max < .histogram[-1].to_ns)' || return 1
	run --test lat --time 0.02 --histogram --yield
	((status == 0)) && tail -n 1 "$out" | grep -q ' 100\.000'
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
check "JSON names the version, the driver and the settings" names_its_setting
check "lists of tests and sizes run in order" lists
check "CSV has a heading, and a record for each row" csv
check "a histogram has every sample" histogram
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
check "a wrong byte that a request reads is caught" caught flip --test request --verify
check "a wrong byte that a request writes is caught" caught flip --test request --verify --reads 0
check "a wrong byte in a volume is caught" caught flip --test volume --verify
check "the example" example
finish
