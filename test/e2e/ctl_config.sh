#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# --config, export, config and check.
# shellcheck source=test/e2e/ctl_lib.sh
source "$(dirname "$0")/ctl_lib.sh"

samples=$(dirname "$0")/../../config
conf=$scratch/a.conf
ni='.net[0]["local NI(s)"][0]'
first=${tcp_nid%@*}
second=127.1.${first#127.*.} third=127.2.${first#127.*.}

write_config() {
	cat >"$conf" <<-EOF
		net:
		- {net type: shm, nid: $nid, peer_credits: 16, timeout: 1.25}
		- {net type: tcp, nid: $tcp_nid, service: $port, credits: 77}
		allow: ["*@shm", "127.*.*.[$(seq -s, 200 255)]@tcp"]
		peer:
		- primary nid: $nid
		$(seq -f "- primary nid: %g@shm" 1 "$1")
	EOF
}

a_thousand_peers_list_whole() {
	write_config 1000
	start_daemon --config "$conf" &&
		shows '[.peer[]["primary nid"]] == [range(1; 1001) | "\(.)@shm"]' peer show -v &&
		ctl peer show && (($(grep -c 'state: down' "$out") == 1000))
}

an_export_reads_back() {
	local first=$scratch/first.yaml
	write_config 3
	start_daemon --config "$conf" && ctl export && cp "$out" "$first" &&
		shows "($ni | .tunables.peer_credits == 16 and .[\"lnd tunables\"].timeout == 1.25) and
			(.peer | length) == 3 and (.allow[1] | endswith(\",255]@tcp\"))" export &&
		cp "$out" "$scratch/first.json" && stop_daemon || return 1
	prints config "$first" <"$scratch/first.yaml" && [[ ! -s $err ]] &&
		prints config "$scratch/first.json" <"$first" &&
		start_daemon --config "$first" && prints export <"$first"
}

flags_win() {
	write_config 0
	start_daemon --set credits=5 --config "$conf" --nid "$other_nid" --allow 9@shm &&
		shows "(.net | length) == 1 and .allow == [\"9@shm\"] and ($ni |
			.nid == \"$other_nid\" and .tunables.credits == 5 and .tunables.peer_credits == 16)" export
}

the_allow_list_holds() {
	printf 'net: [{net type: shm, nid: %s}]\nallow: [%s]\n' "$nid" "$other_nid" >"$conf"
	start_daemon --config "$conf" && ctl ping "$nid" --nid "$other_nid" &&
		fails 1 "refused" ping "$nid"
}

# rails ADDRESS...: write a file with one net, and an interface for each address.
rails() {
	printf 'net: [{net: tcp, service: %s, local NI(s): [%s]}]\n' "$port" "$(printf 'nid: %s@tcp, ' "$@")" >"$conf"
}

has_nids() {
	shows "[.net[] | select(.[\"net type\"] == \"tcp\")[\"local NI(s)\"][].nid] | sort ==
		(\"$*\" | split(\" \") | map(. + \"@tcp\") | sort)" net show
}

every_interface_is_opened_and_a_reload_follows_the_file() {
	rails "$first" "$second"
	start_daemon --config "$conf" && has_nids "$first" "$second" &&
		rails "$first" "$third" && ctl reload && has_nids "$first" "$third" || return 1
	# No interface has this address.
	rails "$second" 203.0.113.254
	fails 1 "nothing was reloaded: $conf:1: " reload && has_nids "$first" "$third"
}

# One module file serves the whole site: the node that it names as the gateway forwards.
a_client_reaches_a_server_through_a_router() {
	local site=(--port "$port" --config "$scratch/site.conf")
	echo "options lnet routes=\"tcp1 $second@tcp; tcp $second@tcp1\"" >"$scratch/site.conf"
	echo "net: [{net: tcp, nid: $second@tcp}, {net: tcp1, nid: $second@tcp1}]" >"$conf"
	start_daemon "${site[@]}" --config "$conf" || return 1
	"${perf[@]}" --listen "$third@tcp1" "${site[@]}" --yield >"$scratch/routed.log" 2>&1 &
	echo "net: [{net: o2ib, interfaces: absent0}, {net: tcp, nid: $first@tcp}]" >"$conf"
	eventually grep -qs ready "$scratch/routed.log" &&
		verifies --connect "$third@tcp1" "${site[@]}" --config "$conf" --size 64K &&
		shows '.statistics.route_count > 0' stats show --pid "$daemon"
}

# Nets share one listener; the allow list that applies is that of the net which the peer dialled.
tcp_nets_share_an_address() {
	local own=${tcp_nid%@*} friend=127.0.${block#*.} i
	cat >"$conf" <<-EOF
		net: [{net: tcp1, nid: $own@tcp1}, {net: tcp2, nid: $own@tcp2}, {net: tcp3, nid: $own@tcp3}]
		allow: [$friend@tcp1, "*@tcp2"]
	EOF
	start_daemon --config "$conf" --port "$port" || return 1
	for i in 1 2; do
		shows '.ping[0].peer_ni | length == 3' ping "$own@tcp$i" --port "$port" --nid "$friend@tcp$i" ||
			return 1
	done
	fails 1 "hung up" ping "$own@tcp1" --port "$port" && fails 1 "hung up" ping "$own@tcp3" --port "$port" &&
		fails 1 "hung up" ping "$own@tcp4" --port "$port" &&
		shows "[.peer[][\"primary nid\"]] - [\"$friend@tcp1\", \"$friend@tcp2\"] == []" peer show &&
		stop_daemon
}

o2ib_nets_on_one_port_are_refused() {
	echo 'net: [{net: o2ib, nid: 127.0.0.1@o2ib}, {net: o2ib1, nid: 127.0.0.1@o2ib1}]' >"$conf"
	timeout 60 "${ulnetd[@]}" --config "$conf" >"$out" 2>"$err"
	(($? == 1)) && grep -q "127.0.0.1@o2ib and 127.0.0.1@o2ib1 cannot share" "$err" &&
		fails 1 "cannot open" check --json --config "$conf" && finds ports error "cannot share" &&
		sed -i 's/@o2ib1/&, service: 9987/' "$conf" && ctl config "$conf" && [[ ! -s $err ]]
}

ulnet_perf_takes_it() {
	echo "options lnet accept_port=$port" >"$conf"
	"${perf[@]}" --listen "$tcp_nid" --config "$conf" --yield >"$scratch/server.log" 2>&1 &
	eventually grep -qs ready "$scratch/server.log" &&
		shows "${ni}[\"ulnet tunables\"].service == $port" export || return 1
	echo "net: [{net type: tcp, nid: $tcp_nid, service: $port}]" >"$conf"
	verifies --connect "$tcp_nid" --config "$conf" --size 8
}

# refused STATUS PATTERN: ulnetd exits with that status and one matching line, and starts nothing.
refused() {
	timeout 60 "${ulnetd[@]}" --config "$conf" >"$out" 2>"$err"
	status=$?
	((status == $1 && $(wc -l <"$err") == 1)) && grep -qE "^ulnetd: $conf:$2" "$err" && [[ ! -s $out ]]
}

an_error_starts_nothing() {
	printf 'net:\n- net type: shm\n- net type: shm1\n  credits: many\n' >"$conf"
	refused 2 "4: credits cannot be 'many'" || return 1
	printf '#\noptions lnet networks=shm,tcp(absent0)\n' >"$conf"
	refused 1 "2: no interface absent0"
}

config_needs_no_interface() {
	echo 'options lnet networks=o2ib7(absent0)' >"$conf"
	shows ".net[0][\"net type\"] == \"o2ib7\" and ($ni | .interfaces == {\"0\": \"absent0\"} and
		.tunables.credits == 9 and (has(\"nid\") | not))" config "$conf" --set credits=9 &&
		grep -q "warning: $conf:1: no interface absent0" "$err" &&
		shows '[.net[]["net type"]] == ["o2ib", "tcp"] and [.peer[]["peer ni"] | length] == [2]' \
			config "$samples/modprobe.conf" "$samples/lnet.conf"
}

text_stays_text() {
	local names='["no", "007", "1e3", "~", "a:", "*x", "#x", "{x}", "a\"b"]'
	echo "net: [{net type: o2ib, interfaces: $names}]" >"$conf"
	ctl config "$conf" && grep -qF '0: "no"' "$out" && grep -qF '0: "007"' "$out" &&
		cp "$out" "$conf" &&
		shows "[.net[0][\"local NI(s)\"][].interfaces[\"0\"]] == $names" config "$conf"
}

# put FILE TEXT: write a file of the fake sysfs.
put() {
	mkdir -p "$(dirname "$scratch/sys/$1")" && echo "$2" >"$scratch/sys/$1"
}

# finds ITEM STATUS PATTERN: the latest check has such a finding, with a fix unless it is ok.
finds() {
	jq -e --arg item "$1" --arg status "$2" --arg pattern "$3" 'any(.check[]; .item == $item and
		.status == $status and has("fix") == ($status != "ok") and
		("\(.found): \(.fix)" | test($pattern)))' "$out" >/dev/null
}

check_finds_a_bare_host() {
	mkdir "$scratch/sys"
	SYSFS_PATH=$scratch/sys ctl check --json && finds devices warning 'rdma link add' &&
		finds hugepages warning nr_hugepages && finds numa ok 'one node' || return 1
	SYSFS_PATH=$scratch/sys fails 1 "cannot open those nets" check --json --nid 127.0.0.1@o2ib &&
		finds devices error 'no RDMA device'
}

check_finds_devices_and_nodes() {
	local hca=class/infiniband/mlx5_0
	put $hca/ports/1/state '4: ACTIVE' && put $hca/ports/1/link_layer InfiniBand &&
		put $hca/ports/2/state '1: DOWN' && put $hca/device/numa_node 1 &&
		put $hca/device/local_cpulist 1000-1003 && put devices/system/node/node0/cpulist "$cpus" &&
		put devices/system/node/node1/cpulist 1000-1003 &&
		put kernel/mm/hugepages/hugepages-2048kB/free_hugepages 64 || return 1
	SYSFS_PATH=$scratch/sys ctl check --json && finds devices ok 'mlx5_0 port 1 is ACTIVE, on Infini' &&
		finds devices warning 'port 2 is DOWN' && finds hugepages ok '128 MiB' &&
		finds numa warning 'node 1.*-l 1000 --' || return 1
	put $hca/device/local_cpulist "$cpus"
	SYSFS_PATH=$scratch/sys ctl check --json && finds numa ok 'mlx5_0 is on node 1'
}

check_finds_ports() {
	local net=(--json --nid "$tcp_nid" --port "$port")
	ctl check "${net[@]}" && finds ports ok "TCP port $port is free" &&
		start_daemon --nid "$tcp_nid" --port "$port" &&
		ctl check "${net[@]}" && finds ports ok "process $daemon already serves" || return 1
	RUNTIME_DIRECTORY=$scratch/none fails 1 "" check "${net[@]}" &&
		finds ports error "TCP port $port is in use.*--port" && finds telemetry warning RUNTIME_DIRECTORY
}

check_finds_a_users_limits() {
	local ulnetctl=(prlimit --memlock=65536 "${ulnetctl[@]}")
	((EUID != 0)) || ulnetctl=(setpriv --bounding-set=-all --inh-caps=-all "${ulnetctl[@]}")
	ctl check --json && finds memlock warning '64 KiB.*ulimit -l' || return 1
	(($(</proc/sys/net/ipv4/ip_unprivileged_port_start) <= 987)) ||
		finds ports warning 'RDMA port 987 needs privilege.*CAP_NET_BIND_SERVICE'
}

the_units_are_sound() {
	local unit
	for unit in "$samples"/*.service; do
		sed "s,^Exec\(Start\|Reload\)=,&$(dirname "$(realpath "${ulnetd[0]}")")/," "$unit" >"$scratch/${unit##*/}"
	done
	systemd-analyze verify --man=no "$scratch"/*.service >"$out" 2>&1 && ! grep -q ulnet "$out" &&
		start_daemon -- --nid "$nid"
}

check "1,000 peers list whole" a_thousand_peers_list_whole
check "an export reads back" an_export_reads_back
check "flags win" flags_win
check "the allow list holds" the_allow_list_holds
check "every interface is opened, and a reload follows the file" every_interface_is_opened_and_a_reload_follows_the_file
check "a client reaches a server through a router" a_client_reaches_a_server_through_a_router
check "tcp nets share an address" tcp_nets_share_an_address
check "o2ib nets on one port are refused" o2ib_nets_on_one_port_are_refused
check "ulnet-perf takes --config" ulnet_perf_takes_it
check "an error starts nothing" an_error_starts_nothing
check "config needs no interface" config_needs_no_interface
check "text stays text" text_stays_text
check "check finds a bare host" check_finds_a_bare_host
check "check finds devices and nodes" check_finds_devices_and_nodes
check "check finds ports" check_finds_ports
check "check finds a user's limits" check_finds_a_users_limits
if command -v systemd-analyze >/dev/null; then
	check "the units are sound" the_units_are_sound
else
	skip "the units are sound" "no systemd-analyze"
fi
finish
