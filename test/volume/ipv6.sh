#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The programs and the plugin between two network namespaces that have only IPv6. It takes the
# paths of ulnet-target, the plugin, ulnet-perf and ulnetctl.
here=$(dirname "$(realpath "$0")")
# shellcheck source=test/hosts/private.sh
source "$here/../hosts/private.sh"
source "$here/lib.sh"

program=$(realpath "$1") plugin=$(realpath "$2") ulnet_perf=$(realpath "$3") ulnetctl=$(realpath "$4")
readonly TARGET=2001:db8::2@tcp
nid=$TARGET wrapper=(ip netns exec target) on_client=(ip netns exec client timeout 60)

# fio_verifies PLUGIN_PARAMETER...
fio_verifies() {
	# shellcheck disable=SC2016
	"${on_client[@]}" nbdkit -U - "$plugin" "target=$TARGET" "port=$port" volume=v "$@" --run \
		'fio --name=v --ioengine=nbd --uri="$uri" --rw=randwrite --bsrange=4k-512k --iodepth=8 \
		--verify=crc32c --verify_fatal=1 --verify_state_save=0 --output-format=json --output=fio.json' \
		>"$out" 2>"$err" &&
		sed -n '/^{/,$p' fio.json | jq -e '.jobs[0] | .error == 0 and .read.io_bytes > 30e6' >/dev/null
}

# serves ALLOW COMMAND...
serves() {
	new_image 32M && start_target --allow "$1" --volume "v=$image" && "${@:2}" && stop_server
}

is_refused() {
	! fio_verifies timeout=1 && grep -q '2001:db8::1@tcp: it is not on the allow list' target.log
}

pings() {
	"${on_client[@]}" "$ulnetctl" ping --port "$port" $TARGET >"$out" 2>"$err" && grep -q -- "- nid: $TARGET" "$out"
}

# The target is the port's owner, but not that of a NID on another net.
check_sees_it() {
	"${wrapper[@]}" "$ulnetctl" check --nid ${TARGET}1 --port "$port" >"$out" 2>"$err"
	grep -q "the address of ${TARGET}1 is this host's" "$out" && grep -q "TCP port $port is in use" "$out"
}

needs_an_allow_list() {
	! "${wrapper[@]}" timeout 20 "$program" --nid $TARGET --volume "v=$image" 2>"$err" && grep -q -- --allow "$err"
}

perf_verifies() {
	perf=("${wrapper[@]}" "$ulnet_perf")
	start_server_with --yield --port "$port" || return
	perf=("${on_client[@]}" "$ulnet_perf")
	verifies --size 100000 --connect $TARGET --port "$port" && stop_server
}

mount -t tmpfs run /run && cd "$scratch" && "$here/two-hosts" ipv6 || exit
check "fio verifies a volume" serves 2001:db8::/64@tcp fio_verifies
check "and in the kernel's protocol" serves 2001:db8::1@tcp fio_verifies set=extensions=0
check "a client outside the allowed prefix is refused" serves 2001:db8:1::/64@tcp is_refused
check "ulnetctl pings the target" serves '*@tcp' pings
check "ulnetctl check finds the address and the listener" serves '*@tcp' check_sees_it
check "a target on IPv6 needs an allow list" needs_an_allow_list
check "ulnet-perf verifies its data" perf_verifies
finish
