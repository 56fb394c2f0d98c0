#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnet-perf on several cores and with a management lcore.
source "$(dirname "$0")/lib.sh"

timed_on_three() {
	run "${three_cores[@]}" --size "$1" --time 0.05 --json
	((status == 0)) && rows 'length == 3 and
		all(.errors == 0 and .verified > 0 and .ops == ([.cores[].ops] | add))'
}

with_management_lcore() {
	verifies "${three_cores[@]}" --mgmt-lcore 1 --size 64K && rows 'all([.cores[].lcore] == [0, 2])'
}

three_to_one() {
	start_server && verifies "${three_cores[@]}" --connect "$nid" --size 5000 && stop_server
}

one_to_three() {
	start_server_with "${three_cores[@]}" && verifies --connect "$nid" --size 5000 && stop_server
}

over_several_connections() {
	verifies "${three_cores[@]}" --set conns_per_peer=2 --size 5000
}

check "small messages, verified and then timed" timed_on_three 8
check "bulk, verified and then timed" timed_on_three 64K
check "a management lcore on both sides" with_management_lcore
check "three client cores share one server core" three_to_one
check "one client core finds one of three server cores" one_to_three
check "two connections for each core" over_several_connections
finish
