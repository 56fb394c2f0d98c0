#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Every byte arrives over tcp without root, a host runs many clients, and stray connections to the
# port disturb no client. The second argument is the path of ulnet-target.
source "$(dirname "$0")/lib.sh"
PATH=$PATH:/usr/sbin:/sbin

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

# In a network namespace, so that all share one address, and the target has LNet's own port. The
# clients lose every capability. Each waits until all are connected.
many_clients() {
	local client clients=() nid=192.0.2.1@tcp
	ip link set lo up && ip address add 192.0.2.1/32 dev lo || return 1
	truncate -s 8M "$scratch/disk"
	"$target" --nid "$nid" --allow "$nid" --volume "disk=$scratch/disk" >"$scratch/target.log" 2>&1 &
	eventually grep -q ready "$scratch/target.log" || return 1
	kill -STOP $!
	for _ in {1..32}; do
		setpriv --bounding-set=-all --inh-caps=-all "${perf[@]}" --connect "$nid" --test volume \
			--volume disk --depth 1 --rate 100 --time 0.1 --sleep --json \
			--set transaction_timeout=60 >>"$out" 2>>"$err" &
		clients+=($!)
	done
	eventually has_sockets 32 && [[ $(ss -Hltn | wc -l) == 1 ]] || return 1
	kill -CONT %1
	for client in "${clients[@]}"; do
		wait "$client" || return 1
	done
	rows 'length == 32 and all(.errors == 0 and .ops > 0)'
}

has_sockets() {
	(($(ss -Htn dport = :988 | wc -l) == $1))
}

target=$2
if [[ ${IN_NAMESPACE:-} ]]; then
	check "32 clients" many_clients
	finish
	exit
fi
name="32 unprivileged client processes on the target's host use it at once"
if unshare -rn true 2>/dev/null; then
	in_namespace() { IN_NAMESPACE=1 unshare -rn "$0" "$@" >"$scratch/namespace.log"; }
	check "$name" in_namespace "$@"
else
	skip "$name" "no user namespaces"
fi

drop_root
for size in 0 928 4097 1048576; do
	check "$size bytes, an ordinary user" sized "$size" 1
done
check "three cores and sockets on each" sized 65536 3 "${three_cores[@]}" --set conns_per_peer=3
check "five cores" sized 65536 5 --lcores "(0-4)@($cpus)" --
check "257 pieces of user memory" sized 1048576 1 --frags 257 --memory user
check "protection information, one block" sized 512 1 --pi
check "protection information, the most" sized 1032192 1 --pi --frags 3
check "garbage and stalled callers disturb no client" serves_beside_strangers
finish
