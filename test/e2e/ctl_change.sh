#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnetctl's changes to a running process, its help and its completion. test/lnetctl compares the
# same commands with real lnetctl.
# shellcheck source=test/e2e/ctl_lib.sh
source "$(dirname "$0")/ctl_lib.sh"

top=$(dirname "$0")/../..
# Loopback addresses that follow from this script's own.
at() {
	echo "127.$((200 + $1)).${tcp_nid#127.*.}${2-}"
}

# Some of everything that can be changed.
start_and_fill() {
	echo "{net: [{net type: tcp, nid: $tcp_nid}], allow: ['127.*.*.*@tcp', '*@tcp1']}" >"$scratch/lnet.conf"
	start_daemon --config "$scratch/lnet.conf" --port "$port" &&
		ctl net add --nid "$(at 1 1)" --credits 77 --set idle_timeout=2.5 &&
		grep -q "warning: credits .* no effect on tcp" "$err" &&
		ctl peer add --prim_nid "$(at 2)" --nid "$(at 2 1),10.0.0.[1-3]@o2ib" --lock_prim &&
		ctl peer add --prim_nid "$(at 3)" --non_mr &&
		ctl route add --net o2ib1 --gateway "$(at 4),$(at 5)" --hop 2 &&
		ctl route add --net tcp9 --gateway "$(at 4)" --priority 3 &&
		ctl udsp add --src tcp1 --priority 1 && ctl udsp add --dst '10.*.*.*@tcp9' --rte "$(at 4)" &&
		ctl set retry_count 1 && ctl set transaction_timeout 33 && ctl set drop_asym_route 1 &&
		ctl set router_ping_timeout 7 && ctl set small_buffers 5000 && ctl set routing 1 &&
		ctl export "$scratch/saved.yaml" && [[ ! -s $out ]]
}

is_as_saved() {
	prints export <"$scratch/saved.yaml"
}

an_export_restores_it_all() {
	start_and_fill &&
		shows '(keys | sort) == ["allow", "buffers", "global", "net", "peer", "route", "routing", "udsp"] and
			[.peer[] | [(.["peer ni"] | length), .["Multi-Rail"], .lock_prim]] == [[5, true, true], [1, false, null]] and
			[.route[] | [.hop, .priority]] == [[2, 0], [2, 0], [-1, 3]] and (.udsp | length) == 2 and
			.routing.enable == 1 and .buffers.small == 5000 and (.global | .retry_count == 1 and
			.transaction_timeout == 33 and .drop_asym_route == 1 and .router_ping_timeout == 7)' export &&
		ctl lnet unconfigure && shows 'keys - ["global", "buffers", "routing"] == ["net"] and .net == []' export &&
		ctl import "$scratch/saved.yaml" && [[ ! -s $err ]] && is_as_saved && stop_daemon &&
		ctl config "$scratch/saved.yaml" && cmp "$out" "$scratch/saved.yaml" &&
		start_daemon --config "$scratch/saved.yaml" && is_as_saved
}

# Each is wrong only in its last part.
a_refused_change_changes_nothing() {
	start_and_fill || return
	cat >"$scratch/bad.yaml" <<-EOF
		net: [{net type: tcp2, nid: $(at 6 2)}]
		udsp: [{src: tcp2, action: {priority: 5}}]
		global: {retry_count: 0, transaction_timeout: 9}
		route: [{net: tcp8, gateway: $(at 4)}]
		peer: [{primary nid: $(at 6)}, {primary nid: $(at 7), peer ni: [nid: $(at 2 1)]}]
	EOF
	fails 1 "bad.yaml:5: .*$(at 2 1)" import "$scratch/bad.yaml" &&
		fails 1 "route.* already" route add --net tcp9 --gateway "$(at 5),$(at 4)" &&
		fails 1 "$(at 2 1)" peer add --prim_nid "$(at 6)" --nid "$(at 7),$(at 2 1)" &&
		fails 1 "10.0.0.4@o2ib" peer del --prim_nid "$(at 2)" --nid '10.0.0.[3-4]@o2ib' &&
		fails 1 "no interface absent0" net add --net tcp3 --if lo,absent0 &&
		fails 1 "credits cannot change" net set --all --conns-per-peer 3 --set credits=77 &&
		fails 1 "0 to 1000" set health_sensitivity 1001 &&
		fails 2 "given twice" net del --net tcp --net tcp1 &&
		fails 2 "route add needs --gateway" route add --net tcp8 && is_as_saved
}

filters_filter() {
	start_and_fill &&
		shows '[.net[]["net type"]] == ["tcp1"]' net show --net tcp1 &&
		shows '[.route[].net] == ["o2ib1", "o2ib1"]' route show --hop 2 &&
		shows '[.route[].net] == ["tcp9"]' route show --priority 3 &&
		shows '[.route[].net] == ["o2ib1"]' route show -g "$(at 5)" &&
		shows "[.peer[][\"primary nid\"]] == [\"$(at 2)\"]" peer show --nid 10.0.0.2@o2ib &&
		shows '[.udsp[].idx] == [1]' udsp show --idx 1 &&
		shows 'keys == ["route"] and [.route[].net] == ["tcp9"]' import --show <<<'route: [net: tcp9]' &&
		ctl import --del <<<"route: [{net: tcp9, gateway: $(at 4)}]" && prints route show --net tcp9 </dev/null
}

counts_count() {
	local ni='.net[0]["local NI(s)"][0]'
	start_daemon --nid "$(at 1)" --nid "$(at 2)" --port "$port" && start_daemon --nid "$tcp_nid" --port "$port" || return
	local ulnetctl=("${ulnetctl[@]}" --pid "$daemon")
	shows ".discover[0] | .[\"Multi-Rail\"] and [.peer_ni[].nid] == [\"$(at 1)\", \"$(at 2)\"]" discover "$(at 2)" &&
		ctl stats reset && shows '.ping | length == 2' ping "$(at 1)" "$(at 2)" &&
		shows '.statistics.send_count >= 2' stats show &&
		shows "$ni | .sent_stats.get >= 2 and .received_stats.reply >= 2" net show --net tcp -v 2 &&
		shows '[.peer[0]["peer ni"][].sent_stats.get] | add >= 2' peer show -v 2 &&
		ctl set recovery_interval 600 && ctl net set --nid "$tcp_nid" --health 300 &&
		shows "${ni}[\"health stats\"][\"health value\"] < 1000" net show -n tcp -v2 &&
		shows ".[\"Local NI recovery\"] == {\"nid-0\": \"$tcp_nid\"}" debug recovery --local
}

a_ping_takes_lists_and_names() {
	start_daemon --nid "$(at 1)" --nid "$(at 2)" --port "$port" &&
		shows '.ping | length == 2' --no-pci -- ping "127.[201-202].${tcp_nid#127.*.}" --port "$port" &&
		ctl ping --source "$(at 9)" "$(at 1)" --port "$port" &&
		fails 2 "give one of them" ping --source "$(at 9)" --nid "$(at 8)" "$(at 1)" &&
		fails 1 "failed to ping $(at 3)" ping "$(at 3)" "$(at 1)" --port "$port" --json &&
		jq -e '(.ping | length) == 1 and .manage[0].errno == -111' "$out" >/dev/null &&
		ctl route add --net tcp9 --gateway localhost@tcp &&
		shows '.route[0].gateway == "127.0.0.1@tcp"' route show
}

# No address of this host is on the far net, so only the process with the route can send.
a_ping_follows_a_route() {
	echo "{net: [{net: tcp, nid: $(at 1)}, {net: tcp1, nid: $(at 2 1)}], routing: {enable: 1}}" >"$scratch/router.conf"
	echo "{net: [{net: tcp1, nid: $(at 3 1)}], route: [{net: tcp, gateway: $(at 2 1)}]}" >"$scratch/far.conf"
	mkdir "$scratch/elsewhere"
	RUNTIME_DIRECTORY=$scratch/elsewhere start_daemon --config "$scratch/router.conf" --port "$port" &&
		RUNTIME_DIRECTORY=$scratch/elsewhere start_daemon --config "$scratch/far.conf" --port "$port" &&
		start_daemon --nid "$tcp_nid" --port "$port" && ctl route add --net tcp1 --gateway "$(at 1)" &&
		shows ".ping[0][\"primary nid\"] == \"$(at 3 1)\"" ping "$(at 3 1)" &&
		ctl route add --net tcp1 --gateway "$(at 4)" --priority 1 &&
		eventually shows '[.route[].state] == ["up", "down"] and .route[0].type == "single-hop"' route show -v &&
		RUNTIME_DIRECTORY=$scratch/elsewhere shows '.statistics.route_count >= 2' stats show --nid "$(at 1)"
}

no_input_is_misread_or_passed_over() {
	start_daemon --nid "$nid" &&
		fails 2 "no tunable 'status'" net add --nid "$(at 1)" --set status=down &&
		fails 2 "no tunable 'interfaces'" net add --nid "$(at 1)" --set interfaces=lo &&
		fails 2 "IPv6 address without brackets" ping '[2001:db8::2]@tcp' &&
		fails 2 "--show needs YAML" import --show <<<'options lnet networks=tcp' &&
		fails 2 "32 levels" import --show < <(head -c 1000000 /dev/zero | tr '\0' '[') &&
		fails 2 "256 anchors" import --exec < <(seq -f '- &a%g x' 300) &&
		ctl net add --net tcp --if 'lo[0,1]' --set service="$port" && grep -q "CPU partitions" "$err" &&
		shows '.net[0]["local NI(s)"][0].interfaces == {"0": "lo"}' net show --net tcp
}

a_node_lists_its_oldest_nid_first() {
	start_daemon --nid "$(at 1)" --nid "$(at 2)" --port "$port" &&
		ctl net del --nid "$(at 1)" && ctl net add --nid "$(at 3)" &&
		shows "[.ping[0].peer_ni[].nid] == [\"$(at 2)\", \"$(at 3)\"]" ping --source "$(at 2)" "$(at 2)"
}

# The export has over 4 KiB.
a_full_disk_keeps_the_older_export() {
	mkdir "$scratch/small"
	start_and_fill && seq 10000 >"$scratch/saved.yaml" && ctl export "$scratch/saved.yaml" && is_as_saved &&
		fails 1 "cannot write /dev/full: No space" export /dev/full || return
	# shellcheck disable=SC2016
	unshare -rm sh -c 'mount -t tmpfs -o size=4k none "$0" && echo old >"$0/saved" &&
		! "$@" export "$0/saved" && [ "$(cat "$0/saved")" = old ]' "$scratch/small" "${ulnetctl[@]}" 2>"$err" &&
		grep -q "No space" "$err"
}

what_commands_set_is_for_later_interfaces() {
	local ulnetd=(unshare -rn sh -c 'ip link set lo up && exec "$@"' - "${ulnetd[@]}")
	local ni='.net[0]["local NI(s)"][0]'
	echo "net: [{net: shm, nid: $nid}]" >"$scratch/lnet.conf"
	start_daemon --config "$scratch/lnet.conf" && ctl set transaction_timeout 33 &&
		ctl lnet configure --large && [[ ! -s $err ]] && ctl reload && ctl net add --net tcp --if lo &&
		shows "$ni | .nid == \"::1@tcp\" and .[\"ulnet tunables\"].transaction_timeout == 33" net show -v --net tcp &&
		ctl lnet unconfigure && ctl net add --net tcp --if lo &&
		shows "$ni.nid == \"127.0.0.1@tcp\"" net show --net tcp
}

many_peers_are_imported() {
	seq 0 3999 | awk 'BEGIN { print "peer:" } { a = int($1 / 250) "." $1 % 250 + 1 "@o2ib"
		printf "- primary nid: 10.0.%s\n  peer ni: [nid: 10.1.%s]\n%250s\n", a, a, "#" }' >"$scratch/peers.yaml"
	start_daemon --nid "$nid" && ctl import "$scratch/peers.yaml" &&
		shows '.["peer list"] | length == 4000' peer list &&
		shows '.peer | length == 4000' import --show "$scratch/peers.yaml" &&
		fails 2 "stdin is larger than" import < <(cat "$scratch"/peers.yaml{,})
}

as_lnetctl_it_reads_a_script() {
	ln -s "$(realpath "${ulnetctl[0]}")" "$scratch/lnetctl"
	local ulnetctl=("$scratch/lnetctl")
	start_daemon --nid "$nid" && fails 234 "takes 0 to 1000" <<-EOF && grep -q 'retry_count: 1' "$out"
		# a comment
		set retry_count 1
		set health_sensitivity 1001
		global show
	EOF
}

# completes LINE WORDS
completes() {
	local COMP_LINE=$1 COMP_POINT=${#1} COMPREPLY
	_ulnetctl "${ulnetctl[0]}"
	echo "${COMPREPLY[*]}" >"$out"
	[[ ${COMPREPLY[*]} == "$2" ]]
}

bash_completes() {
	# shellcheck source=app/ulnetctl/completion.bash
	source "$top/app/ulnetctl/completion.bash"
	completes 'ulnetctl rou' 'route routing' && completes 'ulnetctl --nid 7@shm net ' 'show add del set' &&
		completes 'ulnetctl peer add --p' '--prim_nid --pid' && completes 'ulnetctl import ' '' &&
		completes 'ulnetctl net add --if eth0,lo' 'eth0,lo' && completes 'ulnetctl ping --set lazy_l' 'lazy_limit='
}

the_manual_has_every_word() {
	local noun word manual
	manual=$(sed 's/\\-/-/g' "$top/doc/man/ulnetctl.8")
	ctl --list-commands && (($(wc -l <"$out") > 20)) || return
	for noun in $(<"$out"); do
		for word in "$noun" $("${ulnetctl[@]}" --complete "$noun" "") \
			$("${ulnetctl[@]}" "$noun" --help | grep -oE '^ +(-., )?--[a-z_0-9-]+' | grep -o -- '--.*'); do
			grep -qw -- "$word" <<<"$manual" || echo "$noun: $word"
		done
	done >"$err"
	[[ ! -s $err ]]
}

check "an export restores it all" an_export_restores_it_all
check "a refused change changes nothing" a_refused_change_changes_nothing
check "filters filter" filters_filter
check "discovery, counts and health show" counts_count
check "a ping takes lists, and a NID a host's name" a_ping_takes_lists_and_names
check "a ping follows a route" a_ping_follows_a_route
check "no input is misread or passed over" no_input_is_misread_or_passed_over
check "a node lists its oldest NID first" a_node_lists_its_oldest_nid_first
if unshare -rm true 2>/dev/null; then
	check "a full disk keeps the older export" a_full_disk_keeps_the_older_export
	check "what commands set is for later interfaces, after a reload too" what_commands_set_is_for_later_interfaces
else
	skip "what commands set is for later interfaces, after a reload too" "no user namespaces"
	skip "a full disk keeps the older export" "no user namespaces"
fi
check "4,000 peers are imported from over 1 MiB" many_peers_are_imported
check "as lnetctl it reads a script" as_lnetctl_it_reads_a_script
check "bash completes" bash_completes
check "the manual has every command and option" the_manual_has_every_word
finish
