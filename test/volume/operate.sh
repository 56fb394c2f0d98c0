#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Operating ulnet-target with ulnetctl, its configuration file and SIGHUP.
# usage: operate.sh ULNET-TARGET ULNETCTL ULNETD WRITER COMMANDS
# shellcheck source=test/e2e/ctl_lib.sh
source "$(dirname "$0")/../e2e/ctl_lib.sh"

here=$(dirname "$(realpath "$0")")
ulnetctl=("$(realpath "$2")") ulnetd=("$(realpath "$1")") plain_daemon=$(realpath "$3")
writer=$(realpath "$4") commands=$(realpath "$5")
conf=$scratch/target.conf
third_nid=$((300000000 + $$))@shm
export STATE_DIRECTORY=$scratch/state
cd "$scratch" || exit

images() {
	rm -f ./*.img && truncate -s 4M a.img b.img c.img
}

# serve ARGS...: a target on fresh images.
serve() {
	images && start_daemon --nid "$nid" "$@"
}

start_plain_daemon() {
	local ulnetd=("$plain_daemon")
	start_daemon "$@"
}

volumes_are() {
	shows "[.volume[].name] | join(\" \") == \"$1\"" volume list
}

# client_gets NID 'ANSWER...' [LINE]: what opening the volume v, and then that I/O, gives.
client_gets() {
	[[ $(printf '%s' "${3:+$3$'\n'}" | timeout 20 "$commands" --nid "$1" --target "$nid" | xargs) == "$2" ]]
}

logged() {
	eventually grep -qE -- "$1" ./*.log
}

adds_lists_grows_and_removes() {
	serve && volumes_are "" && prints volume add v a.img </dev/null &&
		ctl volume add 'two words' b.img --read-only --pi --id mine &&
		shows ".volume | map([.name, .source, .size, .read_only, .pi, .status]) ==
			[[\"two words\", \"$scratch/b.img\", 4194304, true, true, \"up\"],
			[\"v\", \"$scratch/a.img\", 4194304, false, false, \"up\"]] and .[0].id == \"mine\"" volume list &&
		client_gets "$other_nid" "ok ENOSPC" "write 4194304 4096 7" &&
		ctl volume grow v 8M && client_gets "$other_nid" "ok ok" "write 4194304 4096 7" &&
		truncate -s 12M a.img && ctl volume grow v && shows '.volume | map(.size) == [12582912]' volume show v &&
		ctl volume remove v && volumes_are "two words" && client_gets "$other_nid" ENOENT &&
		ctl volume add v a.img && client_gets "$other_nid" "ok ok" "read 4194304 4096 7" &&
		stop_daemon && nothing_is_left
}

access_lists_say_who_may_write() {
	serve && ctl volume add v a.img --allow "$other_nid" &&
		client_gets "$other_nid" "ok ok" "write 0 512 1" && client_gets "$third_nid" EACCES &&
		ctl volume access v --allow-read-only "$other_nid" --allow "$third_nid" &&
		client_gets "$other_nid" "ok EROFS" "write 0 512 2" &&
		client_gets "$other_nid" "ok ok" "read 0 512 1" && client_gets "$third_nid" "ok ok" "write 0 512 3" &&
		ctl volume access v --everyone && client_gets "$other_nid" "ok ok" "write 0 512 4" &&
		fails 2 "everyone excludes" volume add w b.img --everyone --allow 5@shm && ctl volume add w b.img --everyone
}

bad_commands_name_the_cause_and_change_nothing() {
	serve --volume v=a.img && ctl volume access v --allow 5@shm && ctl volume list && cp "$out" before &&
		fails 1 "volume 'v' already" volume add v b.img && fails 1 "No such file" volume add w missing.img &&
		fails 1 "another volume writes" volume add w a.img && fails 2 "needs a path" volume add w &&
		fails 2 "'name' to be a string" volume add '' b.img && fails 2 "at most 255" volume add "$(printf %0256d 0)" b.img &&
		fails 2 "at most 64" volume add w b.img --id "$(printf %065d 0)" &&
		fails 2 "'1.2@tcp' is not a NID range" volume add w b.img --allow 1.2@tcp &&
		fails 1 "not UTF-8" volume add $'\xff' b.img && fails 1 "'w'" volume remove w &&
		fails 2 "needs a name" volume remove && fails 2 "unexpected argument 'w'" volume remove v w &&
		fails 2 "unknown option '--read-only'" volume remove v --read-only &&
		fails 2 "shrink" volume grow v 1M && fails 2 "size '8X' is not valid" volume grow v 8X &&
		fails 2 "above 0" volume grow v 0 && fails 2 "say who may" volume access v &&
		fails 2 "say who may" volume access v --everyone --allow 6@shm &&
		fails 2 "not a NID range" volume access v --allow 6@shm --allow-read-only x &&
		fails 1 "'w'" client list w && fails 2 "no command 'volume shrink', only:.* grow" volume shrink v &&
		fails 1 "nothing to reload" reload && fails 2 "unknown option '--allow'" export --allow 5@shm &&
		fails 2 "starts with /" call volume_add '{"name": "w", "path": "b.img"}' &&
		fails 2 "not JSON" call volume_list '{' && fails 2 "no command 'x'" call x &&
		prints volume list <before && [[ $(stat -c %s a.img) == 4194304 ]] && ctl volume add w b.img
}

a_double_dash_ends_the_options() {
	serve --volume v=a.img && ctl volume add --ro -- -x b.img && ctl volume add -- reload c.img &&
		fails 2 "'--nid' is before a --" --nid "$other_nid" -- volume remove v &&
		volumes_are "-x reload v" && ctl volume remove -- -x && volumes_are "reload v"
}

a_stopped_process_delays_nothing() {
	start_plain_daemon --nid "$other_nid" && kill -STOP "$daemon" || return
	local stopped=$daemon
	serve --volume v=a.img && volumes_are v && grep -q "process $stopped is stopped" "$err" &&
		ctl metrics && fails 2 "process $stopped is stopped.*--nid" volume remove v &&
		fails 1 "process $stopped is stopped" net show --nid "$other_nid" &&
		ctl volume remove v --nid "$nid"
}

start_writer() {
	"$writer" --target "$nid" --nid "$other_nid" --volume v --file a.img >writer.log 2>&1 &
	client=$!
	eventually grep -q ^session writer.log
}

stop_writer() {
	kill "$client" && reap "$client" && ((status == 0)) && grep -q '^verified [1-9]' writer.log
}

shows_who_is_busy() {
	serve --volume idle=b.img --volume v=a.img && ctl volume add $'é\e' c.img &&
		LC_ALL=C.UTF-8 ctl top --interval 0.01 && grep -qF 'é?  ' "$out" && ctl volume remove $'é\e' && start_writer &&
		shows ".client | length == 1 and (.[0] | .nid == \"$other_nid\" and .volume == \"v\" and
			.statistics.write.bytes > 0 and .statistics.write.errors == 0)" client list -v &&
		shows '.client == []' client list idle &&
		eventually shows '.client[0].in_flight | .read + .write > 0 and .bytes > 0' client list &&
		eventually shows "(.volume | map([.volume, .write_bytes_per_s > 0, .latency_us > 0]) ==
			[[\"v\", true, true], [\"idle\", false, false]]) and .client[0].ops_per_s > 0 and
			.net[0].received_bytes_per_s > 0" top --interval 0.1 &&
		ctl top --interval 0.05 --count 2 && (($(grep -cE "^$other_nid +v +[0-9]+ " "$out") == 2)) &&
		stop_writer
}

# A name with every character that the format escapes.
odd_name=$'a"b\\c\nd é'

metrics_count_what_happened() {
	serve --volume v=a.img --volume "$odd_name=b.img" &&
		client_gets "$other_nid" "ok ok ok ENOSPC" $'write 0 65536 1\nwrite 0 512 1\nwrite 4194304 1 1' &&
		start_plain_daemon --nid "$third_nid" && ctl ping "$third_nid" --nid "$nid" && ctl metrics || return
	local line
	for line in 'volume_operations_total{volume="v",op="write"} 3' 'volume_bytes_total{volume="v",op="write"} 66048' \
		'volume_errors_total{volume="v",op="write"} 1' 'volume_latency_seconds_count{volume="v",op="write"} 3' \
		'volume_latency_seconds_bucket{volume="v",op="write",le="+Inf"} 3' "net_up{nid=\"$nid\"} 1" \
		'volume_size_bytes{volume="a\"b\\c\nd é"} 4194304'; do
		grep -qxF "ulnet_$line" "$out" || return
	done
	grep -qE '^ulnet_net_latency_seconds_count\{.*\} [1-9]' "$out"
}

promtool_accepts_the_metrics() {
	serve --volume v=a.img --volume "$odd_name=b.img" --volume $'\xff=c.img' && start_writer && ctl metrics &&
		grep -q "^ulnet_client_bytes_total{volume=\"v\",client=\"$other_nid\",op=\"write\"} [1-9]" "$out" &&
		promtool check metrics <"$out" >promtool.log 2>&1
}

an_export_restores_the_volumes() {
	serve --volume null=a.img && ctl volume add "$odd_name"$'\x7f\xc2\x85\xe2\x80\xa8 😀' b.img --ro --pi --id 007 --allow-read-only '*@shm' &&
		ctl volume access null --allow '[1-5]@shm' && ctl volume list && cp "$out" before &&
		ctl export --json && cp "$out" export.json && ctl export && cp "$out" "$conf" &&
		(($(grep -c ' id:' "$conf") == 1)) && stop_daemon || return
	local file
	mkdir -p elsewhere && cp "$conf" export.json elsewhere || return
	for file in elsewhere/*; do
		start_daemon --config "$file" && prints volume list <before && stop_daemon || return
	done
}

# configure VOLUME...: each is the inside of a YAML map.
configure() {
	{ echo volume: && printf -- '- {%s}\n' "$@"; } >"$conf"
}

a_reload_follows_the_file() {
	configure 'name: v, path: a.img' 'name: old, path: b.img' && truncate -s 1M flag.raw added.raw &&
		serve --config "$conf" --volume flag=flag.raw && ctl volume add added added.raw && start_writer &&
		configure "name: v, path: a.img, allow: $other_nid" 'name: new, path: c.img' 'name: flag, path: missing' &&
		kill -HUP "$daemon" && logged "reloaded the configuration" && volumes_are "added flag new v" &&
		client_gets "$third_nid" EACCES && ctl volume remove new &&
		configure 'name: v, path: a.img' 'name: new, path: c.img' 'name: added, path: b.img, ro: true' &&
		echo 'global: {transaction_timeout: 9}' >>"$conf" &&
		shows '.reload == {added: ["new"], removed: [], reopened: ["added"], failed: [], needs_restart: ["tunables"]}' reload &&
		client_gets "$third_nid" ok && configure 'name: v, path: a.img' && ctl reload && volumes_are "flag v" &&
		stop_writer
}

a_reload_adopts_a_volume_from_a_command() {
	echo volume: >"$conf" && serve --config "$conf" && ctl volume add v ./a.img &&
		configure "name: v, path: $scratch//a.img" &&
		shows '.reload | .added + .reopened == []' reload && echo volume: >"$conf" &&
		shows '.reload.removed == ["v"]' reload
}

a_bad_file_changes_nothing() {
	local good=('name: v, path: a.img, allow: 5@shm' 'name: new, path: c.img')
	configure 'name: v, path: a.img' 'name: old, path: b.img' && serve --config "$conf" &&
		ctl export && cp "$out" before &&
		configure "${good[@]}" 'name: x, path: missing.img' && echo 'allow: 5@shm' >>"$conf" &&
		fails 1 "nothing was reloaded: .*conf:4: .*No such file" reload &&
		configure "${good[@]}" 'name: x, pth: b.img' && fails 2 "conf:4: unknown key" reload &&
		configure "${good[@]}" 'name: renamed, path: b.img' && fails 1 "conf:4: volume 'old' is writing" reload &&
		: >"$conf" && kill -HUP "$daemon" && logged "nothing was reloaded: .*empty" &&
		rm "$conf" && fails 1 "cannot read" reload && prints export <before &&
		ctl volume add new c.img && stop_daemon
}

# The second daemon stays connected, and pings for ulnetctl.
a_reload_replaces_the_allow_list_and_the_peers() {
	local ulnetd=("$plain_daemon") ping=(ping "$nid" --nid "$other_nid" --timeout 2)
	echo "{allow: $other_nid, peer: {nid: 5@shm}}" >"$conf" &&
		start_daemon --nid "$other_nid" --set min_reconnect=0.01 --set max_reconnect=0.01 &&
		kill -HUP "$daemon" && logged "nothing to reload" &&
		start_daemon --nid "$nid" --config "$conf" && ctl "${ping[@]}" &&
		echo "{allow: 6@shm, peer: {nid: 6@shm}}" >"$conf" && ctl reload --pid "$daemon" &&
		shows '.allow == ["6@shm"] and [.peer[]["primary nid"]] == ["6@shm"]' export --nid "$nid" &&
		fails 1 "failed to ping" "${ping[@]}" && echo "peer:" >"$conf" && kill -HUP "$daemon" &&
		eventually ctl "${ping[@]}" && fails 1 "serves no volumes" volume list --nid "$nid" && stop_daemon
}

a_reload_keeps_a_reachable_target_closed() {
	ip link set lo up && ip address add 198.51.100.1/24 dev lo && echo "allow: 198.51.100.2@tcp" >"$conf" &&
		start_daemon --nid 198.51.100.1@tcp --config "$conf" && echo "volume:" >"$conf" &&
		fails 2 "any host that reaches" reload && shows '.allow == ["198.51.100.2@tcp"]' export
}

tells_systemd() {
	local -x NOTIFY_SOCKET=$scratch/notify
	python3 -uc 'import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(sys.argv[1])
while True: print(listener.recv(999).decode().split()[0])' "$NOTIFY_SOCKET" >notify.log &
	configure 'name: v, path: a.img' && eventually test -S "$NOTIFY_SOCKET" && serve --config "$conf" &&
		ctl reload && stop_daemon && logged STOPPING &&
		[[ $(xargs <notify.log) == "READY=1 RELOADING=1 READY=1 STOPPING=1" ]]
}

churn_disturbs_no_other_volume() {
	configure 'name: v, path: a.img' && serve --config "$conf" && start_writer &&
		"$here/churn.py" "$RUNTIME_DIRECTORY/dpdk/ulnet$daemon/control.sock" "$conf" "${CHURN_STEPS:-1000}" &&
		shows '.volume[0].statistics | all(.errors == 0)' volume list v -v && stop_writer &&
		(($(grep -c ^session writer.log) == 1)) && sed 's/^/# /' writer.log && stop_daemon
}

if [[ ${6-} == routed ]]; then
	a_reload_keeps_a_reachable_target_closed
	exit
fi

check "volumes are added, listed, grown and removed" adds_lists_grows_and_removes
check "access lists say who may write" access_lists_say_who_may_write
check "a bad command names its cause, and changes nothing" bad_commands_name_the_cause_and_change_nothing
check "a name after -- is neither an option nor a command" a_double_dash_ends_the_options
check "a stopped process is passed over for reading, but not for a change" a_stopped_process_delays_nothing
check "client list and top show who is busy" shows_who_is_busy
check "the metrics count what happened" metrics_count_what_happened
if command -v promtool >/dev/null; then
	check "promtool accepts the metrics" promtool_accepts_the_metrics
else
	skip "promtool accepts the metrics" "no promtool"
fi
check "an export restores the volumes" an_export_restores_the_volumes
check "a reload follows the file, and leaves other volumes alone" a_reload_follows_the_file
check "a reload adopts a volume that a command added, however its path is written" a_reload_adopts_a_volume_from_a_command
check "a bad file changes nothing" a_bad_file_changes_nothing
check "a reload replaces the allow list and the peers" a_reload_replaces_the_allow_list_and_the_peers
if unshare -rn ip link set lo up 2>/dev/null; then
	check "a reload cannot open a target to every host" unshare -rn "$here/operate.sh" \
		"${ulnetd[0]}" "${ulnetctl[0]}" "$plain_daemon" "$writer" "$commands" routed
else
	skip "a reload cannot open a target to every host" "no network namespace"
fi
check "systemd hears of readiness, reloads and the stop" tells_systemd
check "1,000 random changes disturb no other volume" churn_disturbs_no_other_volume
finish
