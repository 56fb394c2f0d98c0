# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the volume tests share. Each takes the path of ulnet-target first, and runs at full size if
# VOLUME_FULL is set.
# shellcheck source=test/e2e/lib.sh
source "$(dirname "$0")/../e2e/lib.sh"

program=$1
image=$scratch/volume.img
export STATE_DIRECTORY=$scratch/state
# shellcheck disable=SC2034
shm_nid=$nid
# shellcheck disable=SC2034
tcp_nid=127.$((1 + $$ / 65536)).$(($$ / 256 % 256)).$(($$ % 256))@tcp
port=$((10000 + $$ % 20000))

# on NID COMMAND...
on() {
	local nid=$1
	"${@:2}"
}

# new_image SIZE
new_image() {
	rm -f "$image" && truncate -s "$1" "$image"
}

# start_target [EAL ARGS --] ARGS...: sets server to its process id.
start_target() {
	: >"$scratch/target.log"
	"${wrapper[@]}" "$program" "$@" --nid "$nid" --port "$port" >>"$scratch/target.log" 2>&1 &
	server=$!
	eventually grep -q ready "$scratch/target.log"
}
wrapper=()

kill_target() {
	kill -KILL "$server" && reap "$server"
}

cpu_ns() {
	local pid
	for pid; do
		cat /proc/"$pid"/task/*/schedstat
	done | awk '{ sum += $1 } END { printf "%.0f", sum }'
}

# cpu_percent PID...: the CPU that these processes use together, over a second.
cpu_percent() {
	local before
	before=$(cpu_ns "$@")
	sleep 1
	echo $((($(cpu_ns "$@") - before) / 10000000))
}
