#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Every byte arrives over tcp without root, and stray connections to the port disturb no client.
source "$(dirname "$0")/lib.sh"

address=127.$((1 + $$ / 65536)).$(($$ / 256 % 256)).$(($$ % 256))
nid=$address@tcp port=$((10000 + $$ % 20000))

# sized BYTES CORES [[EAL ARGS --] ARGS...]
sized() {
	verifies "${@:3}" --net tcp --size "$1" &&
		rows "all(.net == \"tcp\" and .size == $1 and (.cores | length == $2 and all(.ops > 0)))"
}

serves_beside_strangers() {
	local silent half garbage
	start_server_with --yield --port "$port" || return 1
	exec {silent}<>"/dev/tcp/$address/$port" {half}<>"/dev/tcp/$address/$port" \
		{garbage}<>"/dev/tcp/$address/$port" || return 1
	printf '\x00\x71\xce\xac\x01' >&"$half"
	printf 'GET / HTTP/1.0' >&"$garbage"
	eventually grep -q "does not speak LNet" "$scratch/server.log" &&
		verifies --connect "$nid" --port "$port" --size 64K && stop_server
	status=$?
	exec {silent}>&- {half}>&- {garbage}>&-
	((status == 0))
}

drop_root
for size in 0 928 4097 1048576; do
	check "$size bytes, an ordinary user" sized "$size" 1
done
check "three cores and sockets on each" sized 65536 3 "${three_cores[@]}" --set conns_per_peer=3
check "257 pieces of user memory" sized 1048576 1 --frags 257 --memory user
check "protection information, one block" sized 512 1 --pi
check "protection information, the most" sized 1032192 1 --pi --frags 3
check "garbage and stalled callers disturb no client" serves_beside_strangers
finish
