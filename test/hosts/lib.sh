# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the scripts of this folder share. They take ulnet-perf, ulnetctl, ulnetd, ulnet-target, host
# and deny. The array "confined" is the command that puts a program in the situation under test.
# shellcheck source=test/e2e/ctl_lib.sh
source "$(dirname "$0")/../e2e/ctl_lib.sh"

# Copies, since the build may be out of another user's reach.
chmod 755 "$scratch"
install -m 755 -t "$scratch" "${@:1:6}"
perf=("$scratch/ulnet-perf") ulnetctl=("$scratch/ulnetctl")
export STATE_DIRECTORY=$scratch/state
mkdir -m 700 "$STATE_DIRECTORY"
confined=()
truncate -s 64K "$scratch/disk.img"

# shellcheck disable=SC2034
{
	host=$scratch/host deny=$scratch/deny
	# Process ids are unique on the host, and no account has an id this high.
	first_uid=$((1000000000 + 2 * $$)) second_uid=$((1000000001 + 2 * $$))
	first_user=(setpriv "--reuid=$first_uid" "--regid=$first_uid" --clear-groups)
	second_user=(setpriv "--reuid=$second_uid" "--regid=$second_uid" --clear-groups)
}

# check_if CONDITION WHY NAME COMMAND...
check_if() {
	if "$1" 2>/dev/null; then check "${@:3}"; else skip "$3" "$2"; fi
}

can_change_user() {
	"${first_user[@]}" true
}

can_mount() {
	unshare --mount mount -t tmpfs none /sys
}

# A sanitizer needs /proc, terabytes of address space and threads of its own.
is_plain_build() {
	[[ -z ${SANITIZED:-} ]]
}

# attempt COMMAND...: run it, confined, to its end.
attempt() {
	timeout -k 5 60 "${confined[@]}" "$@" >"$out" 2>"$err"
	status=$?
	((status == 0))
}

# start COMMAND...: start a server, confined, and set daemon to its process id.
start() {
	: >"$scratch/server.log"
	"${confined[@]}" "$@" >>"$scratch/server.log" 2>&1 &
	daemon=$!
	eventually is_ready_or_gone && grep -q ready "$scratch/server.log"
}

is_ready_or_gone() {
	grep -q ready "$scratch/server.log" || has_ended "$daemon"
}

# answers NID: the node answers a ping from a confined ulnetctl that has a NID of its own.
answers() {
	attempt "${ulnetctl[@]}" ping "$1" --port "$port"
}

# serves NID COMMAND...
serves() {
	start "${@:2}" && answers "$1" && stop_daemon
}

# moves_data NET
moves_data() {
	attempt "${perf[@]}" --net "$1" --test put --size 1M --depth 2 --verify --json --yield --time 0.01 &&
		rows 'length == 1 and all(.errors == 0 and .ops > 0 and .verified == .ops)'
}

# everything_works CONFINEMENT...: the five programs, on shm and tcp between them.
everything_works() {
	local confined=("$@")
	moves_data shm &&
		start "$scratch/ulnetd" --nid "$tcp_nid" --port "$port" && answers "$tcp_nid" &&
		attempt "${ulnetctl[@]}" net show -v && stop_daemon &&
		serves "$nid" "$scratch/ulnet-target" --nid "$nid" --volume "d=$scratch/disk.img" &&
		attempt "$host" "$nid" "$port" allocate
}

# names_cause PATTERN COMMAND...: the command fails, with one line on stderr that matches.
names_cause() {
	attempt "${@:2}"
	((status == 1 && $(wc -l <"$err") == 1)) && grep -qE -- "$1" "$err"
}

# everything_stops PATTERN CONFINEMENT...: each program fails at start-up with one matching line.
everything_stops() {
	local confined=("${@:2}")
	names_cause "$1" "${perf[@]}" --size 8 &&
		names_cause "$1" "$scratch/ulnetd" --nid "$nid" &&
		names_cause "$1" "${ulnetctl[@]}" ping "$nid" &&
		names_cause "$1" "$scratch/ulnet-target" --nid "$nid" --volume "d=$scratch/disk.img" &&
		names_cause "$1" "$host" "$nid" "$port"
}
