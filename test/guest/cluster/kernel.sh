# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# In a guest: real LNet, and its lst console. A session has the groups "console", which is this
# node, and "peer".
export LST_SESSION=1
RPC_TIMEOUT=/sys/module/lnet_selftest/parameters/rpc_timeout
batches=0 scope=() o2ib_parameters=()

# load MODULE [PARAMETER...]
load() {
	insmod "/run/tests/lustre/modules/$1.ko" "${@:2}"
}

# load_lnet PEER_CREDITS [PARAMETER...]: the parameters go to the module lnet.
load_lnet() {
	# In memory: looking for a library on the host's share is slow.
	cp -r /run/tests/lustre/tools /run || return
	export LD_LIBRARY_PATH=/run/tools
	credits=$1
	load libcfs libcfs_console_ratelimit=0 && load lnet "${@:2}" &&
		load ko2iblnd "peer_credits=$1" "${o2ib_parameters[@]}" && load ksocklnd "peer_credits=$1"
}

# set_key_count COUNT: the memory keys of each o2ib interface. Call it before load_lnet.
set_key_count() {
	o2ib_parameters=("fmr_pool_size=$1")
}

# start_lnet PEER_CREDITS [PARAMETER...]: with no net yet.
start_lnet() {
	load_lnet "$@" && lnetctl lnet configure && echo "$(lnetctl --version) on Linux $(uname -r)"
}

# add_net NET INTERFACE
add_net() {
	lnetctl net add --net "$1" --if "$2" --skip-mr-route-setup &&
		says " peer_credits: $credits"$'\n' lnetctl net show --net "$1" -v
}

# use_nids OWN PEER: for the functions below. lst can reach its own node by the first NID only.
use_nids() {
	own_nid=$1 peer_nid=$2 scope=()
}

# answers COUNT COMMAND...: each time it succeeds and lists the node.
answers() {
	local i
	for ((i = 1; i <= $1; i++)); do
		says "- nid: $peer_nid" "${@:2}" || { echo "at attempt $i" && return 1; }
	done
}

pings() {
	answers "$1" lnetctl ping --timeout 30 "$peer_nid"
}

discovers() {
	answers "$1" lnetctl discover "$peer_nid"
}

# The kernel never clears the push that --force asks for if the peer is not Multi-Rail, and its
# next PUT to that peer would keep its discovery thread spinning. Deleting the peer clears it.
forces_discovery() {
	answers 1 lnetctl discover --force "$peer_nid" && lnetctl peer del --prim_nid "$peer_nid" &&
		new_session && end_session
}

# By force, since ulnet keeps the session of a console that lost power until it times out.
new_session() {
	lst new_session --timeout 3600 --force interop && lst add_group console "$own_nid" &&
		lst add_group peer "$peer_nid" && says "$peer_nid: Active" lst list_group peer --all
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

# has_one_peer COMMAND NID...: lnetctl or ulnetctl shows one Multi-Rail peer, with exactly these NIDs.
# The first is its primary NID.
has_one_peer() {
	says "primary nid: $2"$'\n'" *Multi-Rail: [Tt]rue" "$1" peer show --nid "$2" &&
		[[ $(grep -c 'primary nid:' says.log) == 1 &&
			$(sed -n 's/^ *- *nid: //p' says.log | sort) == "$(printf '%s\n' "${@:2}" | sort)" ]] && return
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
	says 'Total 0 error nodes in console.*Total 0 error nodes in peer' lst show_error "${scope[@]}" console peer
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
		[[ $1:$4 == console:read || $1:$4 == peer:write ]] || moved=send_length
	fi
	lst add_batch "$batch" &&
		lst add_test --batch "$batch" --loop $loop --concurrency "$3" --from "$1" --to "$2" "${test[@]}" &&
		read_counter $moved && before=$counter && lst run "$batch" && await is_stopped "$batch" &&
		read_counter $moved && has_no_errors || return
	echo "$moved rose by $((counter - before))"
	((counter - before >= loop * $3 * size))
}

counter_exceeds() {
	read_counter "$1" && ((counter > $2))
}

# Start bulk traffic in both directions, which runs until it is stopped.
start_traffic() {
	echo "${1:-10}" >$RPC_TIMEOUT
	lst add_batch outbound && lst add_batch inbound &&
		lst add_test --batch outbound --concurrency 2 --from console --to peer brw read check=full size=64k &&
		lst add_test --batch inbound --concurrency 2 --from peer --to console brw read check=full size=64k &&
		read_counter recv_length && lst run inbound && lst run outbound &&
		await counter_exceeds recv_length $((counter + 500000))
}

# The peer's write and read rates must be within a factor of two of this node's read and write rates.
stat_and_stop() {
	start_traffic 64 && lst stat --bw --avg --delay 3 --count 1 console peer | tee stat.log &&
		lst stop outbound && lst stop inbound && is_stopped outbound && is_stopped inbound && has_no_errors &&
		awk 'function near(a, b) { return a > 0 && a < 2 * b && b < 2 * a }
			/Avg:/ { rate[n++] = $3 }
			END { exit !(n == 4 && near(rate[0], rate[3]) && near(rate[1], rate[2])) }' stat.log
}

# start_load TEST...: this node is the client of one test, which runs until stop_load.
start_load() {
	load_batch=b$((++batches))
	lst add_batch "$load_batch" && lst add_test --batch "$load_batch" --from console --to peer "$@" &&
		read_counter recv_count && lst run "$load_batch" && await counter_exceeds recv_count $((counter + 20))
}

stop_load() {
	lst stop "$load_batch" && await is_stopped "$load_batch"
}

# rate_of COUNTER SECONDS: prints how fast it rises, per second.
rate_of() {
	local before started
	read_counter "$1" && before=$counter started=${EPOCHREALTIME/./} && sleep "$2" && read_counter "$1" &&
		echo $(((counter - before) * 1000000 / (${EPOCHREALTIME/./} - started)))
}

# set_timeouts SECONDS: for the nets that are added later. By default a dead link takes 50 s to
# notice, and a lost message 150 s.
set_timeouts() {
	echo "$1" >/sys/module/ko2iblnd/parameters/timeout && echo "$1" >/sys/module/ksocklnd/parameters/sock_timeout &&
		echo "$1" >$RPC_TIMEOUT && lnetctl set transaction_timeout "$1"
}

log_is_clean() {
	dmesg --read-clear >dmesg.log
	! grep -E 'LNetError|LustreError|LBUG|WARNING:' dmesg.log
}

forget_log() {
	dmesg --clear
}
