# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the end-to-end scripts share. Each takes the path of ulnet-perf first, and prints TAP.
set -u

scratch=$(mktemp -d)
out=$scratch/out err=$scratch/err
perf=("$1")
cases=0 failures=0 status=0
# Process ids are unique on the host, so these NIDs are free.
nid=$((100000000 + $$))@shm
# shellcheck disable=SC2034
other_nid=$((200000000 + $$))@shm
cpus=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
# shellcheck disable=SC2034
three_cores=(--lcores "(0-2)@($cpus)" --)

end_jobs() {
	local job
	for job in $(jobs -p); do
		kill -KILL "$job"
		wait "$job"
	done 2>/dev/null
}
trap 'end_jobs; rm -rf "$scratch"' EXIT

# check NAME COMMAND...
check() {
	local file
	cases=$((cases + 1))
	rm -f "$out" "$err" "$scratch"/*.log
	if "${@:2}"; then
		echo "ok $cases - $1"
	else
		echo "# status $status"
		for file in "$out" "$err" "$scratch"/*.log; do
			[[ -f $file ]] && head -n 60 "$file" | sed "s/^/# ${file##*/}: /"
		done
		echo "not ok $cases - $1"
		failures=$((failures + 1))
	fi
	end_jobs
}

skip() {
	cases=$((cases + 1))
	echo "ok $cases - $1 # SKIP $2"
}

finish() {
	echo "1..$cases"
	((failures == 0))
}

run() {
	timeout -k 5 60 "${perf[@]}" "$@" >"$out" 2>"$err"
	status=$?
}

# rows FILTER: the JSON rows on stdout, as an array, satisfy the jq filter.
rows() {
	jq -es "$1" "$out" >/dev/null
}

# verifies ARGS...: lat, put and get each check at least one operation, and nothing is amiss.
verifies() {
	run "$@" --verify --json --yield --time 0.03
	((status == 0)) && [[ ! -s $err ]] && rows 'map(.test) == ["lat", "put", "get"] and
		all(.errors == 0 and .ops > 0 and .verified == .ops)'
}

# said STATUS PATTERN: the latest command ended with that status, and one matching line on stderr.
said() {
	((status == $1 && $(wc -l <"$err") == 1)) && grep -qE -- "^ulnet-perf: .*$2" "$err"
}

# refuses STATUS PATTERN ARGS...
refuses() {
	run "${@:3}"
	said "$1" "$2" && [[ ! -s $out ]]
}

eventually() {
	local deadline=$((SECONDS + 20))
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.02
	done
}

has_ended() {
	[[ $(ps -o stat= -p "$1") != [^Z]* ]]
}

# reap PID: wait for a job, and set status.
reap() {
	eventually has_ended "$1" || return 1
	wait "$1"
	status=$?
} 2>/dev/null

# start_server_with [EAL ARGS --] ARGS...: sets server to its process id.
start_server_with() {
	: >"$scratch/server.log"
	"${perf[@]}" "$@" --listen "$nid" >>"$scratch/server.log" 2>&1 &
	server=$!
	eventually grep -q ready "$scratch/server.log"
}

start_server() {
	start_server_with --yield
}

stop_server_by() {
	kill "-$1" "$server" && reap "$server" && ((status == 0))
}

stop_server() {
	stop_server_by TERM
}

# From here on ulnet-perf runs without root. The build may be out of that user's reach.
drop_root() {
	((EUID == 0)) || return 0
	chmod 755 "$scratch"
	install -m 755 "${perf[-1]}" "$scratch/ulnet-perf"
	perf=(setpriv --reuid=65534 --regid=65534 --clear-groups "$scratch/ulnet-perf")
}
