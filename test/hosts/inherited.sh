#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# What a program inherits (signal settings, descriptors, a log), and what its children inherit.
# shellcheck source=test/hosts/lib.sh
source "$(dirname "$0")/lib.sh"

hostile_signals=(env --block-signal '--ignore-signal=INT,TERM,CHLD,ALRM')

sigint_stops_a_server() {
	local confined=("${hostile_signals[@]}")
	start "$scratch/ulnetd" --nid "$nid" && kill -INT "$daemon" && reap "$daemon" && ((status == 0))
}

# With no ready line, an answer shows that the server is up.
serves_unheard() {
	eventually answers "$1" && stop_daemon
}

closed_descriptors_stay_unused() {
	"$host" "$nid" "$port" write-to-closed-descriptors <&- >&- 2>&- || return
	"$scratch/ulnet-target" -v --nid "$nid" --volume "d=$scratch/disk.img" <&- >&- 2>&- &
	daemon=$!
	serves_unheard "$nid" && cmp -n 65536 "$scratch/disk.img" /dev/zero
}

# The pipe is full before the server starts, and takes its ready line too.
serves_with_a_full_log() {
	local pipe
	mkfifo "$scratch/pipe" && exec {pipe}<>"$scratch/pipe" && rm "$scratch/pipe" || return
	dd if=/dev/zero of="/dev/fd/$pipe" bs=4096 oflag=nonblock 2>/dev/null
	"$@" -v --nid "$tcp_nid" --port "$port" >&"$pipe" 2>&1 &
	daemon=$!
	exec {pipe}>&-
	eventually answers "$tcp_nid" && : <"/dev/tcp/${tcp_nid%@*}/$port" && serves_unheard "$tcp_nid"
}

# with_worker FUNCTION NID: afterwards end the worker that the host has forked.
with_worker() {
	local result
	"$@"
	result=$?
	kill "$(sed -n 's/^worker //p' "$scratch/server.log")" && return "$result"
}

restarts_beside_a_worker() {
	serves "$1" "$host" "$1" "$port" fork-worker restart serve
}

# The worker is forked while the host has a listener and a telemetry socket.
a_killed_hosts_worker_holds_nothing() {
	local worker
	start "$host" "$1" "$port" fork-worker serve || return
	worker=$(sed -n 's/^worker //p' "$scratch/server.log")
	kill -KILL "$daemon" && reap "$daemon" && start_daemon --nid "$1" --port "$port" &&
		shows 'tostring | contains("'"$1"'")' net show && stop_daemon && ! has_ended "$worker"
}

# The host forks on SIGUSR1, here while a peer is connected.
a_worker_holds_no_connection() {
	local host_pid
	start "$host" "$1" "$port" serve || return
	host_pid=$daemon
	start_daemon --nid "$2" --port "$port" && ctl ping "$1" --nid "$2" && kill -USR1 "$host_pid" &&
		eventually grep -q worker "$scratch/server.log" && peer_count_is 1 "$2" &&
		kill -KILL "$host_pid" && reap "$host_pid" && eventually peer_count_is 0 "$2" &&
		stop_daemon
}

# peer_count_is COUNT NID: that many peers are up.
peer_count_is() {
	shows "[.. | objects | select(.state == \"up\")] | length == $1" peer show --nid "$2"
}

# LeakSanitizer would take the parent's engine for the child's leak.
a_childs_exit_removes_nothing() {
	local -x ASAN_OPTIONS=detect_leaks=0
	start "$host" "$nid" "$port" fork-and-exit serve && ctl net show --nid "$nid" && answers "$nid" &&
		stop_daemon && nothing_is_left
}

works_with_hostile_signals() {
	local confined=("${hostile_signals[@]}")
	moves_data shm && serves "$nid" "$scratch/ulnetd" --nid "$nid" &&
		serves "$nid" "$scratch/ulnet-target" --nid "$nid" --volume "d=$scratch/disk.img" &&
		attempt "$host" "$nid" "$port" allocate restart
}

check "blocked and ignored signals change nothing" works_with_hostile_signals
check "SIGINT stops a server that inherited it blocked" sigint_stops_a_server
check "closed standard descriptors are not reused" closed_descriptors_stay_unused
check "ulnetd serves and stops with a full log" serves_with_a_full_log "$scratch/ulnetd"
check "ulnet-target serves and stops with a full log" \
	serves_with_a_full_log "$scratch/ulnet-target" --volume "d=$scratch/disk.img"
check "a child's exit leaves the socket, the net and the heap" a_childs_exit_removes_nothing
for pair in "$nid $other_nid" "$tcp_nid 127.$((128 + $$ / 65536)).${tcp_nid#127.*.}"; do
	read -r own other <<<"$pair"
	check "a host restarts its engine beside a child on ${own#*@}" with_worker restarts_beside_a_worker "$own"
	check "a killed host's child keeps no NID or socket on ${own#*@}" \
		with_worker a_killed_hosts_worker_holds_nothing "$own"
	check "a killed host's child keeps no connection on ${own#*@}" \
		with_worker a_worker_holds_no_connection "$own" "$other"
done
finish
