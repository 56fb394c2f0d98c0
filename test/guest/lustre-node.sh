# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# ulnet's side of the Lustre run.

# launch CORES OPTION...
launch() {
	: >ulnetd.log
	/run/build/app/ulnetd --lcores "(0-$(($1 - 1)))@(0-1)" -- --selftest "${@:2}" >>ulnetd.log 2>&1 &
	ulnetd=$!
	await is_ready_or_gone && grep ready ulnetd.log
}

# start_ulnetd NET CORES
# Memory windows are the default on cards. start_from_file has Soft-RoCE's default, which differs.
start_ulnetd() {
	launch "$2" --nid "$NODE_IP@$1" --allow "$KERNEL_IP@$1" --set registration=fastreg
}

# start_from_file NET CORES: on both nets, and the one under test is not that of its primary NID.
start_from_file() {
	cat >lustre.conf <<-EOF
		options lnet networks="$(other_net "$1")(eth0),$1(eth0)"
		options ko2iblnd peer_credits=32 peer_credits_hiw=16 concurrent_sends=16 keepalive=1
		options ksocklnd conns_per_peer=2 keepalive=1
	EOF
	launch "$2" --config lustre.conf
}

is_ready_or_gone() {
	grep -q ready ulnetd.log || [[ ! -e /proc/$ulnetd ]]
}

stop_ulnetd() {
	kill "$ulnetd" && wait "$ulnetd"
}

kill_ulnetd() {
	kill -KILL "$ulnetd" && ! wait "$ulnetd"
}

last_words() {
	tail -n 12 ulnetd.log | sed 's/^/ulnetd: /'
}

# ulnetctl_ping NET
ulnetctl_ping() {
	timeout "$PATIENCE" /run/build/app/ulnetctl ping "$KERNEL_IP@$1" | tee ping.log &&
		grep -qF -- "- nid: $KERNEL_IP@o2ib" ping.log && grep -qF -- "- nid: $KERNEL_IP@tcp" ping.log
}

# probe NET CORES
probe() {
	timeout "$PATIENCE" /run/build/test/guest/lustre-probe "$2" "$PROBE_IP@$1" "$KERNEL_IP@$1" \
		"$KERNEL_IP@$1" "$KERNEL_IP@$(other_net "$1")"
}

echo "Linux $(uname -r)"
bring_up "$NODE_IP" "$PROBE_IP"
