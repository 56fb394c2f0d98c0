# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the scripts for ulnetctl share. They take ulnet-perf, ulnetctl and ulnetd.
# shellcheck source=test/e2e/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

ulnetctl=("$2") ulnetd=("$3")
# ulnetctl then sees only the processes of this script.
export RUNTIME_DIRECTORY=$scratch/run
mkdir -m 777 "$RUNTIME_DIRECTORY"
# A block of loopback addresses that follows from the process id, which is unique.
block=127.$((64 + $$ / 65536)).$(($$ / 256 % 256))
# shellcheck disable=SC2034
tcp_nid=$block.$(($$ % 256))@tcp port=$((10000 + $$ % 20000))

ctl() {
	timeout -k 5 60 "${ulnetctl[@]}" "$@" >"$out" 2>"$err"
	status=$?
	((status == 0))
}

# shows FILTER ARGS...: with --json, the result satisfies the jq filter.
shows() {
	ctl "${@:2}" --json && jq -e "$1" "$out" >/dev/null
}

# prints ARGS... <EXPECTED
prints() {
	ctl "$@" </dev/null && diff - "$out" >"$scratch/diff.log"
}

# fails STATUS PATTERN ARGS...
fails() {
	ctl "${@:3}"
	((status == $1)) && grep -qE -- "^ulnetctl: .*$2" "$err"
}

# start_daemon ARGS...: sets daemon to its process id.
start_daemon() {
	local log
	log=$(mktemp "$scratch/XXXX.log")
	"${ulnetd[@]}" "$@" >"$log" 2>&1 &
	daemon=$!
	eventually grep -q ready "$log"
}

stop_daemon() {
	kill "$daemon" && reap "$daemon" && ((status == 0))
}

nothing_is_left() {
	[[ -z $(ls -A "$RUNTIME_DIRECTORY") ]]
}
