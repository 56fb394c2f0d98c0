# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Running SPDK's unmodified programs with ulnet's module. They must be on PATH.
# shellcheck source=test/volume/lib.sh
source "$(dirname "$0")/../volume/lib.sh"

module=${4:-}
rpc_py=$(command -v spdk-rpc rpc.py | head -n 1)
if [[ -z $module ]]; then
	echo "1..0 # SKIP SPDK is absent: pkg-config did not find it, or the build is sanitized"
	exit 0
elif [[ -z $rpc_py ]] || ! command -v spdk_tgt >/dev/null || ! command -v bdevperf >/dev/null; then
	echo "1..0 # SKIP SPDK is absent: spdk_tgt, bdevperf or rpc.py is not on PATH"
	exit 0
fi
module=$(realpath "$module")
PYTHONPATH=$(dirname "$0")/../../spdk${PYTHONPATH:+:$PYTHONPATH}
export PYTHONPATH PYTHONDONTWRITEBYTECODE=1
reactors=$(python3 -c 'import os; print(sorted(os.sched_getaffinity(0))[:2])' | tr -d ' ')
declare -A pids

# rpc NAME ARGUMENT...: one command for that process, or without arguments those on stdin.
rpc() {
	"$rpc_py" --plugin ulnet_rpc -s "$scratch/$1.sock" -r 300 "${@:2}" >"$out" 2>"$err"
}

# launch NAME PROGRAM ARGUMENT...
launch() {
	rm -f "$scratch/$1.sock"
	LD_PRELOAD="${SPDK_TEST_PRELOAD:-} $module" "$2" --no-huge --no-pci -s 512 -m "$reactors" \
		-r "$scratch/$1.sock" --disable-cpumask-locks --num-trace-entries 0 --silence-noticelog "${@:3}" \
		>>"$scratch/$1.log" 2>&1 &
	pids[$1]=$!
}

# start NAME [CONFIG]: an spdk_tgt.
start() {
	launch "$1" spdk_tgt -c "${2:-$scratch/base.json}" && rpc "$1" framework_wait_init
}

# ends NAME: it exits with 0, and SPDK found nothing left behind.
ends() {
	reap "${pids[$1]}" && ((status == 0)) &&
		! grep -E 'got timeout|not unregistered|still has|count is .* but should be' "$scratch/$1.log"
}

stop() {
	kill "${pids[$1]}" && ends "$1"
}

# config METHOD PARAMS...: small pools, and these calls for the bdevs.
# shellcheck disable=SC2120
config() {
	jq -n --args '{subsystems: [
		{subsystem: "iobuf", config: [{method: "iobuf_set_options",
			params: {small_pool_count: 2048, large_pool_count: 256}}]},
		{subsystem: "bdev", config: ([{method: "bdev_set_options", params: {bdev_io_pool_size: 4096}}] +
			[$ARGS.positional | range(0; length; 2) as $i |
				{method: .[$i], params: (.[$i + 1] | fromjson)}])}]}' "$@"
}
config | jq '.subsystems += [{subsystem: "iscsi", config: [{method: "iscsi_set_options", params:
	{max_sessions: 1, pdu_pool_size: 1024, immediate_data_pool_size: 16, data_out_pool_size: 16}}]}]' \
	>"$scratch/base.json"

# save NAME: its configuration goes to saved.json.
save() {
	rpc "$1" save_config && cp "$out" "$scratch/saved.json"
}

# answer FILTER: the latest answer satisfies the jq filter.
answer() {
	jq -e "$1" "$out" >/dev/null
}

# asks NAME FILTER ARGUMENT...
asks() {
	rpc "$1" "${@:3}" && answer "$2"
}

# refused NAME PATTERN ARGUMENT...
refused() {
	! rpc "$1" "${@:3}" && grep -qE "$2" "$out" "$err"
}
