# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# ulnet's side of the Lustre run.

# start_ulnetd NET CORES
start_ulnetd() {
	/run/build/app/ulnetd --lcores "(0-$(($2 - 1)))@(0-1)" -- --nid "$NODE_IP@$1" --selftest \
		--allow "$KERNEL_IP@$1" >ulnetd.log 2>&1 &
	ulnetd=$!
	await is_ready_or_gone && grep ready ulnetd.log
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
	local other=tcp
	[[ $1 != tcp ]] || other=o2ib
	timeout "$PATIENCE" /run/build/test/guest/lustre-probe "$2" "$PROBE_IP@$1" "$KERNEL_IP@$1" \
		"$KERNEL_IP@$1" "$KERNEL_IP@$other"
}

echo "Linux $(uname -r)"
bring_up "$NODE_IP" "$PROBE_IP"
