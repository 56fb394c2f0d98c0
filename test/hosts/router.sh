#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnetd as a router between the network namespaces of routed-site, and between shm and tcp.
here=$(dirname "$(realpath "$0")")
# shellcheck source=test/hosts/private.sh
source "$here/../hosts/private.sh"
# shellcheck source=test/e2e/ctl_lib.sh
source "$here/../e2e/ctl_lib.sh"

mount -t tmpfs run /run && "$here/routed-site" "$scratch" || exit
declare -A pids
server_nid=198.51.100.2@tcp1
perf_program=("${perf[@]}")
perf=(ip netns exec client "${perf[@]}" --config "$scratch/client.conf" --connect "$server_nid")

# start_on HOST PROGRAM...: with the host's configuration file. It logs to HOST.log.
start_on() {
	: >"$scratch/$1.log"
	ip netns exec "$1" "${@:2}" --config "$scratch/$1.conf" >>"$scratch/$1.log" 2>&1 &
	pids[$1]=$!
	eventually grep -q ready "$scratch/$1.log"
}

start_site() {
	start_on router1 "${ulnetd[@]}" && start_on router2 "${ulnetd[@]}" &&
		start_on server "${perf_program[@]}" --yield --listen "$server_nid"
}

# counts HOST FILTER: for the host's `stats show`.
counts() {
	shows ".statistics | $2" stats show --pid "${pids[$1]}"
}

stays_small() {
	[[ -n ${SANITIZED:-} ]] || (($(awk '/^VmRSS/ { print $2 }' "/proc/${pids[router1]}/status") < 65536))
}

carries_checked_data() {
	start_site && stays_small && verifies --size 8 && verifies --size 1M &&
		run --test request,volume --size 256K --reads 50 --verify --json --yield --time 0.05 &&
		((status == 0)) && rows 'length == 2 and all(.errors == 0 and .verified > 0)' &&
		counts router1 '.route_count > 0 and .drop_count == 0' &&
		counts router2 '.route_count > 0 and .drop_count == 0'
}

drains_under_load() {
	local load
	start_site || return
	"${perf[@]}" --test get --size 64K --depth 8 --verify --json --yield --time 3 >"$scratch/load.log" 2>&1 &
	load=$!
	eventually counts router1 '.route_count > 100' && kill "${pids[router1]}" &&
		reap "${pids[router1]}" && ((status == 0)) && ! has_ended "$load" &&
		reap "$load" && ((status == 0)) && grep -q '"errors": *0' "$scratch/load.log"
}

joins_shm_and_tcp() {
	local perf=(ip netns exec router1 "${perf_program[@]}" --config "$scratch/local.conf" --connect "$server_nid")

	echo "options lnet routes=\"tcp1 $nid\"" >"$scratch/local.conf"
	sed -i 's/routes="/&shm 198.51.100.11@tcp1; /' "$scratch/server.conf"
	start_on router1 "${ulnetd[@]}" --nid "$nid" --nid 198.51.100.11@tcp1 &&
		start_on server "${perf_program[@]}" --yield --listen "$server_nid" &&
		verifies --nid "$other_nid" --size 8 && verifies --nid "$other_nid" --size 1M
}

check "two small routers share messages, requests and I/O" carries_checked_data
check "a router that is stopped under load loses nothing" drains_under_load
check "a router joins shm and tcp" joins_shm_and_tcp
finish
