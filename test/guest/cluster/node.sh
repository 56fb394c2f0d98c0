# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# In a guest: ulnet's programs.

declare -gA pids

# start NAME COMMAND...: run it in the background, and wait until it prints "ready".
start() {
	: >"$1.out"
	"${@:2}" >>"$1.out" 2>&1 &
	pids[$1]=$!
	await is_ready_or_gone "$1" && grep -q ready "$1.out"
}

is_ready_or_gone() {
	[[ $(<"$1.out") == *ready* || ! -e /proc/${pids[$1]} ]]
}

# start_ulnetd NAME CORES OPTION...
start_ulnetd() {
	start "$1" /run/build/app/ulnetd --lcores "(0-$(($2 - 1)))@(0-$(($(nproc) - 1)))" -- "${@:3}"
}

# stop NAME: it exits with status 0.
stop() {
	kill "${pids[$1]}" && wait "${pids[$1]}"
}

freeze() {
	kill -STOP "${pids[$1]}"
}

crash() {
	kill -KILL "${pids[$1]}" && ! wait "${pids[$1]}"
}

ulnetctl() {
	timeout "$PATIENCE" /run/build/app/ulnetctl "$@"
}

# ask NAME ARGUMENT...: ulnetctl, for that process among several.
ask() {
	ulnetctl "${@:2}" --pid "${pids[$1]}"
}

# refusal ARGUMENT...: ulnetctl fails, if it may not use a port below 1024.
refusal() {
	! setpriv --bounding-set=-net_bind_service timeout "$PATIENCE" /run/build/app/ulnetctl "$@" 2>&1
}

# start_target OPTION...: with a volume of 8 MiB.
start_target() {
	truncate -s 8M volume.img && start target /run/build/app/ulnet-target --volume v=volume.img "$@"
}

# copies_volume PLUGIN_PARAMETER...: new data goes in, and comes out the same.
copies_volume() {
	# shellcheck disable=SC2016
	head -c 8M /dev/urandom >source.img && timeout "$PATIENCE" nbdkit -U /run/nbd.sock /run/build/app/nbdkit-ulnet-plugin.so \
		volume=v "$@" --run 'nbdcopy source.img "$uri" && nbdcopy "$uri" copy.img' && cmp source.img copy.img
}

probe() {
	timeout "$PATIENCE" /run/build/test/guest/lustre-probe "$@"
}
