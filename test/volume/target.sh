#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnet-target as a real process: its command line, its files, and dying under a writer.
source "$(dirname "$0")/lib.sh"

writer=("$2" --volume v --file "$image" --port "$port" --set min_reconnect=0.02 --set max_reconnect=0.05)
rounds=${VOLUME_FULL:+20}

# refuses STATUS PATTERN ARGS...
refuses() {
	run "${@:3}"
	((status == $1 && $(wc -l <"$err") == 1)) && grep -qE -- "^ulnet-target: .*$2" "$err" &&
		[[ ! -s $out ]]
}

refuses_wrong_calls() {
	refuses 2 "nothing to serve" &&
		refuses 2 "needs a name and a path" --volume "$image" &&
		refuses 2 "needs a name and a path" --volume "=$image" &&
		refuses 2 "needs a name and a path" --volume v=,ro &&
		refuses 2 "'rw' is no flag" --volume "v=$image,rw" &&
		refuses 2 "two volumes are named 'v'" --volume "v=$image" --volume "v=$image,ro" &&
		refuses 2 "one id, of 1 to 64 bytes" --volume "v=$image,id=" &&
		refuses 2 "one id, of 1 to 64 bytes" --volume "v=$image,id=$(printf %065d 0)" &&
		refuses 2 "at most 255 bytes" --volume "$(printf %0256d 0)=$image"
}

refuses_wrong_files() {
	mkfifo "$scratch/fifo" && new_image 0 &&
		refuses 1 "No such file" --volume "v=$scratch/missing" && [[ ! -e $scratch/missing ]] &&
		refuses 1 "neither a regular file" --volume "v=$scratch/fifo,ro" &&
		refuses 1 "it is empty" --volume "v=$image" && new_image 1000 &&
		refuses 1 "multiple of 512" --volume "v=$image,pi" &&
		refuses 1 "another volume writes to it" --volume "v=$image" --volume "w=$image" &&
		cp "$image" "$scratch/copy" &&
		refuses 1 "same identity" --volume "v=$image,id=x" --volume "w=$scratch/copy,id=x"
}

# With an allow list the target gets as far as opening the file. Nothing listens.
needs_a_list_on_a_routable_address() {
	local call=(--volume "v=$scratch/missing" --nid "$nid")
	printf "allow: ['*@tcp']\n" >"$scratch/lnet.conf"
	refuses 2 "192.0.2.1@tcp .* --allow '\*@tcp'" "${call[@]}" --nid 192.0.2.1@tcp &&
		refuses 2 "--allow '\*@o2ib1'" "${call[@]}" --nid 192.0.2.1@o2ib1 &&
		refuses 1 "No such file" "${call[@]}" --nid 192.0.2.1@tcp --allow '*@tcp' &&
		refuses 1 "No such file" "${call[@]}" --nid 192.0.2.1@tcp --config "$scratch/lnet.conf"
}

start_writer() {
	: >"$scratch/writer.log"
	"${writer[@]}" --target "$nid" >>"$scratch/writer.log" 2>&1 &
	client=$!
	has_written_in 1
}

has_ended_or_written_in() {
	(($(grep -c ^session "$scratch/writer.log") >= $1)) || has_ended "$client"
}

# has_written_in COUNT: the writer has had writes acknowledged in that many sessions.
has_written_in() {
	eventually has_ended_or_written_in "$1" && ! has_ended "$client"
}

stop_writer() {
	kill "$client" && reap "$client" && ((status == 0)) &&
		grep '^verified [1-9]' "$scratch/writer.log" | sed 's/^/# /' | grep .
}

# survives_kills ROUNDS [EAL ARGS --] ARGS...
survives_kills() {
	local round
	new_image 4M && start_target "${@:2}" && start_writer || return 1
	for ((round = 1; round <= $1; round++)); do
		sleep "0.0$((round % 5))"
		kill_target && start_target "${@:2}" && has_written_in $((round + 1)) || return 1
	done
	stop_writer && stop_server
}

stops_under_load() {
	new_image 4M && start_target --volume "v=$image" && start_writer && stop_server_by INT &&
		start_target --volume "v=$image" --busy-poll && has_written_in 2 &&
		kill -STOP "$client" && stop_server && kill -CONT "$client" &&
		start_target --volume "v=$image" && has_written_in 3 && stop_writer && stop_server
}

# writer_says PATTERN ARGS...: the writer fails, with a message that matches.
writer_says() {
	! timeout -s KILL 30 "${writer[@]}" --target "$nid" "${@:2}" 2>"$err" >"$out" &&
		grep -qE "$1" "$err"
}

catches_a_flipped_bit() {
	new_image 4M && start_target --volume "v=$image,pi" &&
		writer_says "write: Bad message" --flip && stop_server &&
		grep -q "a write was damaged on its way" "$scratch/target.log" &&
		new_image 4M && start_target --volume "v=$image" &&
		writer_says "lacks write 1 at byte 16384" --flip && stop_server
}

enforces_ro_and_allow() {
	new_image 4M && start_target --volume "v=$image,ro" --allow "$other_nid" &&
		writer_says "open: Connection refused" &&
		writer_says "write: Read-only file system" --nid "$other_nid" &&
		writer_says "open: No such file" --nid "$other_nid" --volume w &&
		stop_server && cmp -n 4M "$image" /dev/zero
}

waits_for_the_lock() {
	local lock
	new_image 4M && exec {lock}<"$image" && flock "$lock" || return 1
	refuses 1 "another process has it locked" --volume "v=$image" || return 1
	{ sleep 0.5 && touch "$scratch/released" && flock -u "$lock"; } &
	exec {lock}<&-
	start_target --volume "v=$image" && [[ -e $scratch/released ]] && stop_server
}

sleeps_while_idle() {
	new_image 4M && start_target "${three_cores[@]}" --volume "v=$image" && start_writer &&
		kill -STOP "$client" && sleep 0.2 && (($(cpu_percent "$server") < 2)) &&
		kill -CONT "$client" && stop_writer && stop_server
}

check "wrong calls are refused" refuses_wrong_calls
check "wrong files are refused" refuses_wrong_files
check "a routable address needs an allow list" needs_a_list_on_a_routable_address
check "a locked file is waited for, and then refused" waits_for_the_lock
check "ro and --allow are enforced" enforces_ro_and_allow
check "acknowledged writes survive kill -9 on shm" \
	survives_kills "${rounds:-4}" --volume "v=$image"
check "and on tcp, with three cores and pi" \
	on "$tcp_nid" survives_kills "${rounds:-3}" "${three_cores[@]}" --volume "v=$image,pi"
check "a bit flipped on tcp is caught under pi, and only then" on "$tcp_nid" catches_a_flipped_bit
check "it stops under load, and with a frozen client" stops_under_load
check "with a connected client it sleeps, and wakes" sleeps_while_idle
finish
