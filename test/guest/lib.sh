# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034
# In the guest: the functions that scenarios use.

readonly BUILD=/run/build
readonly CLIENT_IP=192.0.2.1 SERVER_IP=192.0.2.2
readonly CLIENT=$CLIENT_IP@o2ib SERVER=$SERVER_IP@o2ib
readonly PATIENCE=60 # seconds; spent only by a check that fails

# Three Soft-RoCE devices on one bridge: rxe-NAME sits on the interface NAME, whose cable ends in
# NAME-port. Traffic within a single device would bypass the wire, and so every fault.
new_fabric() {
	local conf=/proc/sys/net/ipv4/conf/all name
	for name in /sys/class/net/*-port; do
		name=${name##*/} name=${name%-port}
		[[ ! -e /sys/class/infiniband/rxe-$name ]] || rdma link delete "rxe-$name"
		[[ ! -e /sys/class/net/$name ]] || ip link delete "$name"
	done
	echo 1 >$conf/accept_local
	echo 1 >$conf/arp_ignore
	echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
	[[ -e /sys/class/net/switch ]] || ip link add switch up type bridge
	for name in client server spare; do
		add_adapter "$name"
	done
	ip -batch - <<-END
		link set lo up
		address add $CLIENT_IP/24 dev client
		address add $SERVER_IP/24 dev server
	END
	await has_address client "$CLIENT_IP"
	await has_address server "$SERVER_IP"
}

add_adapter() {
	ip -batch - <<-END
		link add $1 mtu 4200 type veth peer name $1-port mtu 4200
		link set $1-port master switch up
		link set $1 up
	END
	add_device "$1"
}

add_device() {
	rdma link add "rxe-$1" type rxe netdev "$1"
}

# has_address NAME IP: the RDMA device has a GID for that address of its interface.
has_address() {
	local gid
	# shellcheck disable=SC2086
	printf -v gid 'ffff:%02x%02x:%02x%02x' ${2//./ }
	grep -qs "$gid" /sys/class/infiniband/"rxe-$1"/ports/1/gids/[0-3]
}

# lose PERCENT of the packets in each direction.
lose() {
	tc qdisc replace dev client-port root netem limit 100000 loss "$1%"
	tc qdisc replace dev server-port root netem limit 100000 loss "$1%"
}

# unplug NAME: a veth whose far end is closing refuses packets, on which Soft-RoCE can spin (see
# doc/verbs.md). So until the carrier has gone they are lost in silence, as on a cable.
unplug() {
	tc qdisc add dev "$1" root netem loss 100%
	ip link set "$1-port" down
	await grep -q DOWN "/sys/class/infiniband/rxe-$1/ports/1/state"
	tc qdisc delete dev "$1" root
}

# check TEXT COMMAND...: one result. What the command printed is shown if it fails.
check() {
	local text=$1 started=$SECONDS
	shift
	if "$@" >check.log 2>&1; then
		echo "ok - $text"
		((SECONDS - started < 5)) || echo "that took $((SECONDS - started)) s"
	else
		echo "not ok - $text"
		tail -n 15 check.log | sed 's/^/# /'
	fi
}

# await COMMAND...: repeat it until it succeeds.
await() {
	local deadline=$((SECONDS + PATIENCE))
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "waited in vain for: $*"
			return 1
		fi
		sleep 0.1
	done
}

# refuses PATTERN COMMAND...: it exits with 1 and an error that matches.
refuses() {
	local pattern=$1 status=0
	shift
	timeout -k 5 "$PATIENCE" "$@" 2>refusal.log || status=$?
	cat refusal.log
	((status == 1)) && grep -qE "$pattern" refusal.log
}

declare -A pids

# start NAME COMMAND...: run it in the background, and wait until it prints "ready".
start() {
	local name=$1
	shift
	: >"$name.log"
	"$@" >>"$name.log" 2>&1 &
	pids[$name]=$!
	await is_ready_or_gone "$name" && grep -q ready "$name.log" && return
	cat "$name.log"
	return 1
}

is_ready_or_gone() {
	[[ $(<"$1.log") == *ready* || ! -e /proc/${pids[$1]} ]]
}

# stop NAME...: send each SIGTERM, and fail unless all exit with status 0.
stop() {
	local name status=0
	for name; do
		kill "${pids[$name]}" || true
		wait "${pids[$name]}" || { status=$? && tail -n 12 "$name.log"; }
	done
	return "$status"
}

# start_load [TUNABLE=VALUE...]: verified PUTs and GETs from "client" to "server".
start_load() {
	# Memory windows are the default on cards but not on Soft-RoCE, and faults must reach them.
	local settings=(transaction_timeout=3 registration=fastreg "$@")
	start server "$BUILD/test/guest/load" server.status "$SERVER" - "${settings[@]}"
	start client "$BUILD/test/guest/load" client.status "$CLIENT" "$SERVER" "${settings[@]}"
}

# holds NAME EXPRESSION: it is true of the variables in that load program's status; see load.c.
holds() {
	# shellcheck source=/dev/null
	. "./$1.status"
	(($2))
}

# now NAME EXPRESSION, and soon NAME EXPRESSION: as holds, with logs on failure; soon waits.
now() {
	holds "$@" || { cat "$1.status" && tail -n 6 client.log server.log && false; }
}

soon() {
	await holds "$@" || now "$@"
}

# flows [COUNT]: wait until that many more operations have succeeded.
flows() {
	holds client 1
	# shellcheck disable=SC2154
	soon client "good >= $good + ${1:-50}"
}

# start_perf [ARGUMENT...]: a ulnet-perf server.
start_perf() {
	start perf "$BUILD/app/ulnet-perf" "$@" --listen "$SERVER"
}

# verified [ARGUMENT...]: a ulnet-perf client moves data, and finds every byte right.
verified() {
	local status=0
	timeout -k 5 "$PATIENCE" "$BUILD/app/ulnet-perf" "$@" --nid "$CLIENT" --connect "$SERVER" \
		--verify --json --yield --time 0.1 --depth 4 --set transaction_timeout=30 >perf.json ||
		status=$?
	cat perf.json perf.log
	((status == 0)) && grep -q '"verified": *[1-9]' perf.json &&
		! grep -qE '"verified": *0,|"errors": *[1-9]' perf.json
}
