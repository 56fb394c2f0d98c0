#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnet-perf's two processes, when the other is killed, stopped, restarted or in the way.
source "$(dirname "$0")/lib.sh"
rogue=$2

# Sets client to a process id, once the client's CPU time shows that its data core is running.
start_load() {
	"${perf[@]}" --test "$1" --size 64K --verify --yield --time 600 "${@:2}" >"$out" 2>"$err" &
	client=$!
	eventually is_busy "$client"
}

is_busy() {
	awk '{ exit !($14 + $15 >= 20) }' "/proc/$1/stat"
}

served() {
	verifies --connect "$nid" --size 64K "$@"
}

descriptors() {
	find "/proc/$server/fd" -mindepth 1 | wc -l
}

has_descriptors() {
	(($(descriptors) <= $1))
}

stops_on() {
	start_server && start_load put --connect "$nid" && stop_server_by "$1" &&
		reap "$client" && said 1 "$nid"
}

# loses_server SIGNAL TEST
loses_server() {
	start_server && start_load "$2" --connect "$nid" --set transaction_timeout=1 &&
		kill "-$1" "$server" && reap "$client" && said 1 "$nid.*: check" || return 1
	[[ $1 == STOP ]] && kill -CONT "$server" && served && stop_server && return 0
	[[ $1 == KILL ]] && reap "$server" && start_server && served && stop_server
} 2>/dev/null

outlives_killed_clients() {
	local test before
	# Pools hold descriptors too: let the first pools be made, and later pools be freed soon.
	start_server_with --set pool_idle=0.1 && served && before=$(descriptors) || return 1
	for test in lat put get; do
		start_load "$test" --connect "$nid" --nid "$other_nid" && kill -KILL "$client" &&
			reap "$client" || return 1
	done
	served --nid "$other_nid" && eventually has_descriptors "$before" && stop_server
} 2>/dev/null

outlives_stopped_client() {
	start_server && start_load get --connect "$nid" && kill -STOP "$client" && served && stop_server
}

serves_two() {
	start_server && out=$scratch/first.log err=$scratch/first.log start_load put --connect "$nid" &&
		served && ! has_ended "$client" && stop_server
}

outlives_rogue() {
	start_server && timeout 60 "$rogue" "$nid" >"$out" 2>"$err" && served && stop_server
}

ends_with_client() {
	local child
	start_load put && child=$(pgrep -P "$client") && kill "-$1" "$client" && reap "$client" &&
		eventually has_ended "$child"
} 2>/dev/null

interrupted() {
	ends_with_client INT && said 1 'stopped by a signal'
}

loses_own_server() {
	start_load get && kill -KILL "$(pgrep -P "$client")" && reap "$client" && said 1 'check'
}

check "SIGTERM under load ends a server with status 0" stops_on TERM
check "SIGINT under load ends a server with status 0" stops_on INT
for test in lat put get; do
	check "$test: the server is killed and restarted" loses_server KILL "$test"
done
check "put: the server is stopped and resumed" loses_server STOP put
check "get: the server is stopped and resumed" loses_server STOP get
check "a server outlives killed clients and serves their NID again" outlives_killed_clients
check "a stopped client does not keep the server" outlives_stopped_client
check "a second client is served beside the first" serves_two
check "a server refuses malformed requests" outlives_rogue
check "its own server ends with a killed client" ends_with_client KILL
check "its own server ends with an interrupted client" interrupted
check "a client notices the death of its own server" loses_own_server
finish
