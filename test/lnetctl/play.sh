# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Plays a session, in the guest or in a network namespace, to real LNet or to ulnet.
#
# In a session, each line that starts with "$ " is a shell command. The transcript repeats it, with
# its standard output after "| ", its standard error after "! ", and its exit status after "= "
# unless that is 0. So a transcript is a session too.
#
# The caller sets $side (kernel or ulnet), $bin (which has ulnetd and ulnetctl) and $scratch.
# shellcheck disable=SC2154

lnetctl() (
	[[ $side == kernel ]] || exec -a lnetctl "$bin/ulnetctl" "$@"
	exec lnetctl "$@"
)

far() {
	RUNTIME_DIRECTORY=$scratch/far nsenter --net="/proc/$far_host/ns/net" "$@"
}

until_ready() {
	local deadline=$((SECONDS + 200))
	until grep -qs ready "$2"; do
		[[ -e /proc/$1 ]] && ((SECONDS < deadline)) || return 1
		sleep 0.01
	done
}

# This host has .1 on three subnets, and a far host has .2. Nobody answers for any other address.
make_hosts() {
	local i=0 subnet
	unshare --net sleep 7200 &
	far_host=$!
	while [[ /proc/$far_host/ns/net -ef /proc/self/ns/net ]]; do
		sleep 0.01
	done
	for subnet in 192.0.2 198.51.100 203.0.113; do
		echo "link add eth$i up type veth peer name eth$i netns $far_host"
		echo "address add $subnet.1/24 dev eth$i"
		echo "link set eth$i up" >&4
		echo "address add $subnet.2/24 dev eth$i" >&4
		i=$((i + 1))
	done >"$scratch/near.ip" 4>"$scratch/far.ip"
	mkdir -p "$scratch/far"
	ip link set lo up && ip -batch "$scratch/near.ip" && far ip -batch "$scratch/far.ip" &&
		ip address add fd00::1/64 dev eth2 nodad || return
	while [[ $(ip -brief link show type veth up | grep -cw UP) != 3 ]]; do
		sleep 0.05
	done
}

# start_far NID...: a ulnetd on the far host.
start_far() {
	RUNTIME_DIRECTORY=$scratch/far nsenter --net="/proc/$far_host/ns/net" \
		"$bin/ulnetd" --no-pci -- "${@/#/--nid=}" >"$scratch/far.log" 2>&1 &
	daemons+=($!)
	until_ready $! "$scratch/far.log"
}

# start [MODPROBE_FILE]: a node with no net, or with what that file gives.
start() {
	"start_$side" "$@"
}

start_kernel() {
	modprobe -d /run/modules -C "${1:-/dev/null}" ksocklnd && lnetctl lnet configure ${1:+--all}
}

# A kernel's sockets lack SO_REUSEADDR, so its closed connections hold port 988 (0x3DC) for a minute.
start_ulnet() {
	while [[ ${after_kernel:-} ]] && grep -qE '^ *[0-9]+: [0-9A-F]+:03DC ' /proc/net/tcp{,6}; do
		sleep 1
	done
	after_kernel=
	"$bin/ulnetd" --no-pci -- ${1:+--config "$1"} >"$scratch/near.log" 2>&1 &
	daemons+=($!)
	until_ready $! "$scratch/near.log" || { cat "$scratch/near.log" >&2 && return 1; }
	[[ ${1-} ]] || lnetctl lnet unconfigure
}

# A router would take seconds to drain after a SIGTERM.
stop() {
	if [[ $side == kernel ]]; then
		lnetctl lnet unconfigure
		rmmod ksocklnd lnet
	fi
	((${#daemons[@]} == 0)) || { kill -KILL "${daemons[@]}"; wait "${daemons[@]}"; }
	daemons=()
	rm -f "$scratch"/{near,far}.log
} &>/dev/null

mark_lines() {
	local text
	while IFS= read -r text || [[ $text ]]; do
		echo "$1${text:+ $text}"
	done <"$2"
}

# play SESSION: prints the transcript. The current directory has the files that it names.
play() {
	local line status daemons=()
	while IFS= read -r -u 5 line; do
		[[ $line == [\|!=]* ]] || echo "$line"
		[[ $line == '$ '* ]] || continue
		eval "${line#\$ }" >"$scratch/stdout" 2>"$scratch/stderr" </dev/null 5<&-
		status=$?
		mark_lines '|' "$scratch/stdout"
		mark_lines '!' "$scratch/stderr"
		((status == 0)) || echo "= $status"
	done 5<"$1"
	stop
}
