# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Lustre's side of the Lustre run. It is the lst console, and has the groups "kernel" and "ulnet".
export LST_SESSION=1
readonly RPC_TIMEOUT=/sys/module/lnet_selftest/parameters/rpc_timeout
batches=0 scope=()

# start_lnet TREE PEER_CREDITS
start_lnet() {
	local lnet=$1/lnet
	# Past libtool's wrappers, and in memory: looking for a library on the host's share is slow.
	mkdir tools && cp "$lnet"/utils/.libs/{lnetctl,lst} "$lnet"/utils/lnetconfig/.libs/*.so.* tools || return
	export PATH=/run/tools:$PATH LD_LIBRARY_PATH=/run/tools
	insmod "$lnet/libcfs/libcfs.ko" libcfs_console_ratelimit=0 && insmod "$lnet/lnet/lnet.ko" &&
		insmod "$(find "$lnet/klnds" -name ko2iblnd.ko -print -quit)" "peer_credits=$2" &&
		insmod "$lnet/klnds/socklnd/ksocklnd.ko" "peer_credits=$2" &&
		lnetctl lnet configure || return
	credits=$2
	add_net o2ib && add_net tcp && insmod "$lnet/selftest/lnet_selftest.ko" && lnetctl --version
}

add_net() {
	lnetctl net add --net "$1" --if eth0 --skip-mr-route-setup &&
		says " peer_credits: $credits"$'\n' lnetctl net show --net "$1" -v
}

# use_net NET: the other net is added anew, since lst can reach its own node by the first NID only.
use_net() {
	kernel_nid=$KERNEL_IP@$1 node_nid=$NODE_IP@$1 scope=()
	lnetctl net del --net "$(other_net "$1")" && add_net "$(other_net "$1")" && forget_log
}

# answers COUNT COMMAND...: each time it succeeds and lists the node.
answers() {
	local i
	for ((i = 1; i <= $1; i++)); do
		says "- nid: $node_nid" "${@:2}" || { echo "at attempt $i" && return 1; }
	done
}

pings() {
	answers "$1" lnetctl ping --timeout 30 "$node_nid"
}

discovers() {
	answers "$1" lnetctl discover "$node_nid"
}

# The kernel never clears the push that --force asks for if the peer is not Multi-Rail, and its
# next PUT to that peer would keep its discovery thread spinning. Deleting the peer clears it.
forces_discovery() {
	answers 1 lnetctl discover --force "$node_nid" && lnetctl peer del --prim_nid "$node_nid" &&
		new_session && end_session
}

# By force, since ulnet keeps the session of a console that lost power until it times out.
new_session() {
	lst new_session --timeout 3600 --force interop && lst add_group kernel "$kernel_nid" &&
		lst add_group ulnet "$node_nid" && says "$node_nid: Active" lst list_group ulnet --all
}

end_session() {
	lst end_session
}

# The restarted node knows no session, and the kernel's RPCs to its former self must time out.
# They must do so first: an RPC that outlives its session deadlocks the kernel's test thread.
abandon_session() {
	lst stop outbound && is_stopped outbound || return
	lst end_session
	echo 64 >$RPC_TIMEOUT
}

# says PATTERN COMMAND...: it succeeds, and what it prints matches.
says() {
	local output
	"${@:2}" >says.log && ! IFS= read -r -d '' output <says.log && [[ $output =~ $1 ]] && return
	cat says.log
	return 1
}

# read_counter NAME: sets counter.
read_counter() {
	says " $1: ([0-9]+)" lnetctl stats show && counter=${BASH_REMATCH[1]}
}

is_stopped() {
	says 'is stopped' lst query "$1"
}

has_no_errors() {
	says 'Total 0 error nodes in kernel.*Total 0 error nodes in ulnet' lst show_error "${scope[@]}" kernel ulnet
}

# A node's count of failed RPCs outlasts sessions. If a restart has raised it, only new errors count.
excuse_restart() {
	has_no_errors || scope=(--session)
}

# lst_test FROM TO CONCURRENCY ping | read|write SIZE: it runs to its end, without an error, and
# the kernel's own counters show all its traffic.
lst_test() {
	local batch=b$((++batches)) test=(ping) loop=20 size=160 moved=recv_length before
	if [[ $4 != ping ]]; then
		test=(brw "$4" check=full "size=$5")
		size=${5/k/*1024} && size=$((${size/M/*1048576}))
		((size < 1048576)) || loop=$(($3 > 1 ? 2 : 4))
		[[ $1:$4 == kernel:read || $1:$4 == ulnet:write ]] || moved=send_length
	fi
	lst add_batch "$batch" &&
		lst add_test --batch "$batch" --loop $loop --concurrency "$3" --from "$1" --to "$2" "${test[@]}" &&
		read_counter $moved && before=$counter && lst run "$batch" && await is_stopped "$batch" &&
		read_counter $moved && has_no_errors || return
	echo "$moved rose by $((counter - before))"
	((counter - before >= loop * $3 * size))
}

has_received() {
	read_counter recv_length && ((counter > $1))
}

# Start bulk traffic in both directions, which runs until it is stopped.
start_traffic() {
	echo "${1:-10}" >$RPC_TIMEOUT
	lst add_batch outbound && lst add_batch inbound &&
		lst add_test --batch outbound --concurrency 2 --from kernel --to ulnet brw read check=full size=64k &&
		lst add_test --batch inbound --concurrency 2 --from ulnet --to kernel brw read check=full size=64k &&
		read_counter recv_length && lst run inbound && lst run outbound &&
		await has_received $((counter + 500000))
}

# ulnet's write and read rates must be within a factor of two of the kernel's read and write rates.
stat_and_stop() {
	start_traffic 64 && lst stat --bw --avg --delay 3 --count 1 kernel ulnet | tee stat.log &&
		lst stop outbound && lst stop inbound && is_stopped outbound && is_stopped inbound && has_no_errors &&
		awk 'function near(a, b) { return a > 0 && a < 2 * b && b < 2 * a }
			/Avg:/ { rate[n++] = $3 }
			END { exit !(n == 4 && near(rate[0], rate[3]) && near(rate[1], rate[2])) }' stat.log
}

log_is_clean() {
	dmesg --read-clear >dmesg.log
	! grep -E 'LNetError|LustreError|LBUG|WARNING:' dmesg.log
}

forget_log() {
	dmesg --clear
}

bring_up "$KERNEL_IP"
