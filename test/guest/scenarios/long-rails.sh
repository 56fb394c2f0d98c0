# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A volume over two Soft-RoCE devices a side, which are cut in turn. Run only when named.
# shellcheck source=test/guest/cuts.sh
. /run/tests/cuts.sh

readonly URI='nbd+unix:///?socket=/run/nbd.sock' PORTS="server-port spare-port client-port second-port"

cut_silently() {
	tc qdisc add dev "$1" root netem loss 100% && tc qdisc add dev "${1%-port}" root netem loss 100%
}

mend_silently() {
	tc qdisc delete dev "$1" root && tc qdisc delete dev "${1%-port}" root
}

cut_unplugged() {
	unplug "${1%-port}"
}

mend_unplugged() {
	ip link set "$1" up
}

start_nbdkit() {
	nbdkit -f -U /run/nbd.sock -P nbdkit.pid "$BUILD/app/nbdkit-ulnet-plugin.so" \
		config=client.conf "target=$SERVER" volume=v >nbdkit.log 2>&1 &
	# shellcheck disable=SC2034
	pids["nbdkit"]=$!
	await test -s nbdkit.pid
}

# The first copy is not measured: under emulation much of it can pass before the second rail is ready.
copies() {
	head -c 32M /dev/urandom >source.img && nbdcopy "$URI" null: &&
		shares_traffic 40 "$PORTS" nbdcopy source.img "$URI" && cmp source.img volume.img
}

add_adapter second
ip address add 192.0.2.11/24 dev second
ip address add 192.0.2.12/24 dev spare
await has_address second 192.0.2.11
await has_address spare 192.0.2.12
# As doc/verbs.md advises for Soft-RoCE.
for name in client second server spare; do
	echo 100 >"/proc/sys/net/ipv4/neigh/$name/retrans_time_ms"
done
echo 'options lnet networks=o2ib(client,second)' >client.conf
echo 'options lnet networks=o2ib(server,spare)' >server.conf
truncate -s 32M volume.img

start target "$BUILD/app/ulnet-target" --config server.conf --allow '*@o2ib' --volume v=volume.img
check "nbdkit opens the volume" start_nbdkit
check "each rail carries 40% of a copy" copies
grep '^#' check.log || true
check "fio verifies while either rail is cut and restored, 50 times" \
	survives_cuts "$URI" volume.img 50 0 "silently unplugged silently" "$PORTS"
grep '^#' check.log || tail -n 15 target.log nbdkit.log fio.log
check "both stop cleanly" stop nbdkit target
