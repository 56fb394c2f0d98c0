#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnetctl against running processes.
# shellcheck source=test/e2e/ctl_lib.sh
source "$(dirname "$0")/ctl_lib.sh"

pings_alone() {
	start_daemon --nid "$nid" --nid "$tcp_nid" --port "$port" || return 1
	prints ping "$nid" <<-EOF || return 1
		ping:
		- primary nid: $nid
		  Multi-Rail: false
		  peer_ni:
		  - nid: $nid
		  - nid: $tcp_nid
	EOF
	shows ".ping[0].peer_ni == [{nid: \"$tcp_nid\"}]" ping "$tcp_nid" --port "$port" &&
		stop_daemon && nothing_is_left
}

pings_through_the_owner() {
	start_daemon --nid "$nid" && start_daemon --nid "$other_nid" &&
		shows ".ping[0][\"primary nid\"] == \"$nid\"" ping "$nid" --nid "$other_nid" &&
		shows '.statistics | .send_count == 1 and .recv_count == 1' stats show --nid "$other_nid" &&
		shows "[.peer[][\"peer ni\"][] | [.nid, .state, .connections]] ==
			[[\"$other_nid\", \"up\", 1]]" peer show -v --nid "$nid" &&
		shows '.net[1]["local NI(s)"][0] | .statistics.recv_count == 1 and .driver == "shm"' \
			net show -v --nid "$nid" &&
		fails 2 "several ulnet processes run, with .*$nid.*--nid" net show &&
		fails 1 "found no ulnet process that owns 7@shm9" export --nid 7@shm9 &&
		fails 1 "give a --nid on its net" ping 7@shm9 --nid "$nid" &&
		shows ".net[1][\"local NI(s)\"][0].nid == \"$other_nid\"" net show \
			--socket "$RUNTIME_DIRECTORY/dpdk/ulnet$daemon/dpdk_telemetry.v2"
}

# In a network of its own, where the route to the peer starts at the owner's address.
finds_the_owner_by_its_route() {
	ip link set lo up && ip address add 198.51.100.1/24 dev lo &&
		ip address add 198.51.100.2/24 dev lo &&
		start_daemon --nid 198.51.100.2@tcp || return 1
	fails 1 "refused" ping 198.51.100.1@tcp && fails 1 "only answer itself" ping 0@lo &&
		start_daemon --nid 198.51.100.1@tcp && ctl ping 198.51.100.2@tcp &&
		shows '.statistics.send_count >= 1' stats show --nid 198.51.100.1@tcp &&
		shows '.net[1]["local NI(s)"][0].interfaces == {"0": "lo"}' net show --nid 198.51.100.1@tcp
}

a_failed_ping_is_lnetctls() {
	fails 1 "failed to ping $nid: Connection refused: check" ping "$nid" &&
		diff - "$out" <<-EOF
			manage:
			- ping:
			  errno: -111
			  descr: 'failed to ping $nid: Connection refused'
		EOF
}

a_silent_peer_times_out() {
	start_daemon --nid "$other_nid" && start_daemon --nid "$nid" &&
		ctl ping "$nid" --nid "$other_nid" && kill -STOP "$daemon" &&
		fails 1 "timed out" ping "$nid" --timeout 0.2 --nid "$other_nid" \
			--socket "$(echo "$RUNTIME_DIRECTORY/dpdk/ulnet$(jobs -p | head -n 1)"/dpdk*)"
}

shows_nets_as_lnetctl_does() {
	start_daemon --nid "$nid" && prints net show <<-EOF
		net:
		-     net type: lo
		      local NI(s):
		      -     nid: 0@lo
		            status: up
		-     net type: shm
		      local NI(s):
		      -     nid: $nid
		            status: up
	EOF
}

sees_ulnet_perf() {
	start_server && shows ".net[1][\"local NI(s)\"][0].nid == \"$nid\"" net show &&
		ctl ping "$nid" --nid "$nid" && stop_server
}

a_killed_process_does_no_harm() {
	start_daemon --nid "$nid" && kill -KILL "$daemon" && reap "$daemon" &&
		[[ -S $RUNTIME_DIRECTORY/dpdk/ulnet$daemon/dpdk_telemetry.v2 ]] &&
		fails 1 "found no ulnet process" net show &&
		start_daemon --nid "$nid" && ctl net show && stop_daemon && nothing_is_left
}

# The search would wait five seconds for the stopped process.
a_stopped_process_hides_no_other() {
	start_daemon --nid "$other_nid" && kill -STOP "$daemon" && start_daemon --nid "$nid" &&
		timeout 4.5 "${ulnetctl[@]}" net show --pid "$daemon" >"$out" && grep -q "$nid" "$out" &&
		fails 1 "found no ulnet process 1 " net show --pid 1 --socket "$RUNTIME_DIRECTORY/dpdk/ulnet$daemon/control.sock"
}

# Each finds no process to ask, and takes the server's own address from the file.
clients_only_dial() {
	local job jobs=()
	printf 'net: {net type: tcp, nid: %s}\n' "$tcp_nid" >"$scratch/lnet.conf"
	start_daemon --config "$scratch/lnet.conf" --port "$port" &&
		start_daemon --nid "127.200.${tcp_nid#127.*.}" --port "$port" || return
	for job in 1 2 3 4; do
		RUNTIME_DIRECTORY=$scratch/none "${ulnetctl[@]}" ping "127.200.${tcp_nid#127.*.}" \
			--config "$scratch/lnet.conf" --port "$port" >"$scratch/$job.log" 2>&1 &
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do
		wait "$job" || return
	done
	RUNTIME_DIRECTORY=$scratch/none ctl ping "$tcp_nid" --nid "$tcp_nid" --port "$port"
}

a_client_is_found_by_its_address() {
	local address=127.200.${tcp_nid#127.*.} client
	"${perf[@]}" --listen "$tcp_nid" --port "$port" >"$scratch/server.log" 2>&1 &
	server=$!
	eventually grep -q ready "$scratch/server.log" && kill -HUP "$server" || return
	"${perf[@]}" --connect "$tcp_nid" --port "$port" --nid "$address" --test put --rate 10 --sleep \
		--time 600 >"$scratch/client.log" 2>&1 &
	client=$!
	eventually shows ".net[1][\"local NI(s)\"][0].nid | endswith(\"-$address\")" net show --nid "$address" &&
		fails 1 "found no ulnet process" metrics --nid "$address" &&
		kill "$client" && reap "$client" && stop_server_by TERM
}

wrong_calls() {
	fails 2 "no command" && fails 2 "unknown command 'rout'" rout show &&
		fails 2 "net has only: show add" net plus && fails 2 "ping needs a NID" ping &&
		fails 2 "is not a NID" ping 1.2.3@tcp && fails 2 "one file or more" config &&
		fails 2 "unknown option '--set'" net show --set credits=9
}

if [[ ${4-} == routed ]]; then
	finds_the_owner_by_its_route
	exit
fi

check "ping works alone, and a clean exit leaves nothing" pings_alone
check "ping goes through the owner, and --nid chooses" pings_through_the_owner
if unshare -rn ip link set lo up 2>/dev/null; then
	check "ping finds the owner by the route" unshare -rn "$0" "$@" routed
else
	skip "ping finds the owner by the route" "no network namespace"
fi
check "a failed ping has lnetctl's form" a_failed_ping_is_lnetctls
check "a ping to a silent peer times out" a_silent_peer_times_out
check "net show has lnetctl's form" shows_nets_as_lnetctl_does
check "ulnet-perf answers too" sees_ulnet_perf
check "a stopped process hides no other" a_stopped_process_hides_no_other
check "a client is found by its address, and its server outlives a SIGHUP" a_client_is_found_by_its_address
check "clients only dial, beside a server on their address" clients_only_dial
check "a killed process does no harm" a_killed_process_does_no_harm
check "wrong calls" wrong_calls

if ((EUID == 0)); then
	chmod 755 "$scratch"
	install -m 755 "$2" "$3" "$scratch"
	nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	ulnetctl=("${nobody[@]}" "$scratch/ulnetctl") ulnetd=("${nobody[@]}" "$scratch/ulnetd")
	check "an ordinary user pings through the owner" pings_through_the_owner
	check "an ordinary user leaves nothing" pings_alone
fi
finish
