#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnet-perf's requests, volumes, two directions, rate limit, sleep and incast.
source "$(dirname "$0")/lib.sh"
target=$2

# gives FILTER [EAL ARGS --] ARGS...: every row satisfies the jq filter.
gives() {
	run "${@:2}" --json
	((status == 0)) && [[ ! -s $err ]] && rows "length > 0 and all(.errors == 0 and .ops > 0 and $1)"
}

# served [EAL ARGS --] ARGS...: requests and a volume carry every byte, both ways.
served() {
	gives '.verified == .ops' "$@" --test request,volume --reads 50 --verify --yield --time 0.02
}

# A run may be short, so allow five standard deviations.
mixes() {
	gives '(.reads - 0.7 * .ops | fabs) < 5 * (0.21 * .ops | sqrt)' \
		--test request,volume --reads 70 --yield --time 0.05
}

# The first operation starts at once, and those of lat come in pairs.
keeps_to_its_rate() {
	gives '.seconds >= 0.1 and .ops <= 200 * .seconds + 2' \
		--test lat,put,get,request,volume --rate 200 --time 0.1 "$1"
}

sleeps() {
	gives '.idle == "sleep" and .cpu_percent.client < 25 and .cpu_percent.server < 25' \
		--test lat --rate 20 --time 0.3 --sleep
}

incast() {
	gives '.clients == 5 and (.cores | map(.nid) | unique | length) == 5 and .verified == .ops and
		((.cores | map(.ops_per_s) | min / (add / 5)) - .fairness.slowest_of_mean | fabs) < 1e-6 and
		.fairness.slowest_of_mean > 0 and .fairness.jain >= 0.2 and .fairness.jain < 1.000001' \
		--net "$1" --clients 5 --test put,volume --size 16K --depth 4 --verify --time 0.03
}

incast_table() {
	run --clients 3 --test put --time 0.01
	((status == 0 && $(grep -cE '^ +[0-9]+@shm ' "$out") == 3)) && grep -q 'slowest client' "$out"
}

start_target() {
	truncate -s 1M "$scratch/disk" "$scratch/zeros"
	STATE_DIRECTORY=$scratch "$target" --nid "$nid" --volume "d=$scratch/disk" \
		--volume "r=$scratch/zeros,ro" >"$scratch/server.log" 2>&1 &
	eventually grep -qs ready "$scratch/server.log"
}

uses_a_target() {
	local use=(--connect "$nid" --test volume --yield --time 0.02)
	start_target && gives '.reads == .ops and .cpu_percent.server == null' "${use[@]}" --volume d &&
		cmp -s "$scratch/disk" "$scratch/zeros" &&
		gives '.verified == .ops' "${use[@]}" --volume d --clients 3 --depth 8 --verify --reads 50 &&
		! cmp -s "$scratch/disk" "$scratch/zeros" &&
		refuses 1 'cannot open the volume' "${use[@]}" --volume absent &&
		refuses 1 'read-only' "${use[@]}" --volume r --reads 0 &&
		refuses 1 'too few' "${use[@]}" --volume d --size 64K --verify --reads 50
}

check "requests and volumes on shm" served --size 1,4K,70001,1M
check "requests and volumes on tcp, three cores" served "${three_cores[@]}" --net tcp --size 4K,70001
check "requests and volumes with pi, in pieces" served --size 512,64K --pi --frags 9
check "requests and volumes from unregistered memory" served --size 70001 --memory unregistered
check "a request without data" gives true --test request --size 0 --yield --time 0.01
check "the mix has its share of reads" mixes
check "a volume of a target is read, and written only when asked" uses_a_target
for net in shm tcp; do
	check "both directions at once on $net" gives '.reverse_ops > 0 and .reverse_ops < .ops' \
		--net "$net" --test put,get --size 8,64K --bidir --yield --time 0.02
	check "an incast on $net" incast "$net"
done
check "an incast's table has each client" incast_table
check "the rate is kept while polling" keeps_to_its_rate --yield
check "the rate is kept while sleeping" keeps_to_its_rate --sleep
check "both sides sleep between messages" sleeps
check "five lcores verify 64 KiB on tcp" gives '.verified > 0' \
	--lcores "(0-4)@($cpus)" -- --net tcp --size 64K --time 0.01
check "unregistered memory" verifies --size 70001 --memory unregistered
finish
