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

crash() {
	kill -KILL "${pids[$1]}" && ! wait "${pids[$1]}"
}

ulnetctl() {
	timeout "$PATIENCE" /run/build/app/ulnetctl "$@"
}

probe() {
	timeout "$PATIENCE" /run/build/test/guest/lustre-probe "$@"
}
