#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Links and addresses that change under a running node, and two interfaces on one subnet, between
# the network namespaces of two-hosts.
# shellcheck source=test/hosts/wired.sh
source "$(dirname "$0")/wired.sh"
# shellcheck source=test/guest/cuts.sh
source "$here/../guest/cuts.sh"

# start_on HOST ARGS...: a ulnetd, which logs to HOST.log.
start_on() {
	: >"$scratch/$1.log"
	ip netns exec "$1" "${ulnetd[@]}" -v --allow '*@tcp' "${@:2}" >>"$scratch/$1.log" 2>&1 &
	daemon=$!
	eventually grep -q ready "$scratch/$1.log"
}

# last_said PATTERN: of the target's lines about its interfaces' states.
last_said() {
	grep -E ' is (up|down) on ' "$scratch/target.log" | tail -n 1 | grep -q -- "$1"
}

follows_carrier() {
	start_on target --nid 192.0.2.2@tcp --nid 198.51.100.2@tcp &&
		ip link set target-eth1 down && eventually last_said "198.51.100.2@tcp is down on eth1" &&
		ctl ping 192.0.2.2@tcp &&
		ip link set target-eth1 up && eventually last_said "198.51.100.2@tcp is up on eth1" &&
		eventually ctl ping 198.51.100.2@tcp && ! grep -q "192.0.2.2@tcp is down" "$scratch/target.log" &&
		stop_daemon
}

follows_address() {
	start_on target --nid 192.0.2.2@tcp &&
		ip -n target address del 192.0.2.2/24 dev eth0 && eventually last_said "is down on eth0" &&
		ip link set target-eth1 master switch0 && ip -n target address add 192.0.2.2/24 dev eth1 &&
		eventually last_said "is up on eth1" && ctl ping 192.0.2.2@tcp && stop_daemon
}

# The events overflow the socket of a process that is stopped, and the one that matters is lost.
survives_lost_events() {
	start_on target --nid 192.0.2.2@tcp && kill -STOP "$daemon" || return
	for _ in {1..400}; do
		printf 'link set eth1 mtu %s\n' 1400 1500
	done | ip -n target -batch - && ip -n target link set eth0 down &&
		ip netns exec target cat /proc/net/netlink | awk '$9 + 0 > 0 { lost = 1 } END { exit !lost }' &&
		kill -CONT "$daemon" && eventually last_said "is down on eth0" && stop_daemon
}

starts_without_carrier() {
	ip link set target-eth0 down && eventually lacks_carrier target eth0 &&
		start_on target --nid 192.0.2.2@tcp && ! ctl ping 192.0.2.2@tcp --timeout 0.1 &&
		ip link set target-eth0 up && eventually ctl ping 192.0.2.2@tcp && stop_daemon
}

lacks_carrier() {
	ip -n "$1" -br link show dev "$2" | grep -q 'DOWN '
}

# Linux's own choice is eth0, whose route stays.
client_avoids_dead_link() {
	start_on target --nid 192.0.2.12@tcp && ip link set client-eth0 down &&
		eventually lacks_carrier client eth0 && ip -n client route get 192.0.2.12 | grep -q eth0 &&
		ctl ping 192.0.2.12@tcp && grep -q '192.0.2.11@tcp' "$scratch/target.log" && stop_daemon
}

# takes_advice HOST NID NID: run what start-up says. The next start has nothing to say.
takes_advice() {
	local commands
	# shellcheck disable=SC2016
	start_on "$1" --nid "$2" --nid "$3" && stop_daemon &&
		commands=$(sed -n 's/.*shares its subnet.*run `\(.*\)`$/\1/p' "$scratch/$1.log") &&
		(($(wc -l <<<"$commands") == 2)) && ip netns exec "$1" sh -ec "$commands" >/dev/null &&
		start_on "$1" --nid "$2" --nid "$3" && ! grep -q subnet "$scratch/$1.log" && stop_daemon
}

check_advises() {
	ctl check --nid 192.0.2.11@tcp
	grep -q 'eth1 shares its subnet with eth0' "$out"
}

# With eth0 unplugged at both ends, nothing that still depends on it can get through.
advice_suffices() {
	check_advises && takes_advice client 192.0.2.1@tcp 192.0.2.11@tcp && ! check_advises &&
		takes_advice target 192.0.2.2@tcp 192.0.2.12@tcp &&
		start_on target --nid 192.0.2.12@tcp && ctl ping --nid 192.0.2.11@tcp 192.0.2.12@tcp &&
		ip link set client-eth0 down && ip link set target-eth0 down &&
		ctl ping --nid 192.0.2.11@tcp 192.0.2.12@tcp && stop_daemon
}

needs_no_advice() {
	start_on target --nid 192.0.2.2@tcp --nid 198.51.100.2@tcp && ! grep -q subnet "$scratch/target.log" && stop_daemon
}

# The server is told of its rails by its environment, and the client by its flags.
perf_uses_both() {
	local perf=(env "ULNET_CONFIG=$scratch/lustre.conf" ip netns exec target "${perf[0]}") nid=192.0.2.2@tcp
	echo 'options lnet networks=tcp(eth0,eth1)' >"$scratch/lustre.conf"
	start_server && perf=(ip netns exec client "${perf[-1]}") &&
		shares_traffic 20 "client-eth0 client-eth1" run --connect $nid --nid 192.0.2.1@tcp \
			--nid 198.51.100.1@tcp --test put --size 64k --depth 4 --verify --yield --time 0.5 &&
		((status == 0)) && stop_server
}

check "an interface goes down and up with its carrier" wired two-subnets follows_carrier
check "an interface follows its address to another device" wired two-subnets follows_address
check "a change is noticed even if its event was lost" wired two-subnets survives_lost_events
check "a server starts without a carrier, and serves once it has one" wired two-subnets starts_without_carrier
check "a client does not choose an interface without a carrier" wired one-subnet client_avoids_dead_link
check "on one subnet, start-up gives the commands that separate the rails" wired bare-subnet advice_suffices
check "two subnets need no commands" wired two-subnets needs_no_advice
check "ulnet-perf uses both rails" wired two-subnets perf_uses_both
finish
