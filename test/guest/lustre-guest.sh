# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034
# In either guest of the Lustre run: carries out the host's commands from the second serial port.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run LC_ALL=C
exec </dev/ttyS1 >/dev/ttyS1 2>&1
stty raw -echo
cd /run || exit
set -o pipefail

readonly KERNEL_IP=192.0.2.1 NODE_IP=192.0.2.2 PROBE_IP=192.0.2.3
readonly PATIENCE=200 # seconds; spent only by a check that fails

# await COMMAND...: repeat it until it succeeds.
await() {
	local deadline=$((SECONDS + PATIENCE))
	until "$@" >await.log 2>&1; do
		if ((SECONDS > deadline)); then
			cat await.log
			echo "waited in vain for: $*"
			return 1
		fi
		sleep 0.2
	done
}

other_net() {
	[[ $1 == tcp ]] && echo o2ib || echo tcp
}

# bring_up ADDRESS...
bring_up() {
	local address
	echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
	ip link set lo up
	ip link set eth0 mtu 4200 up
	for address; do
		ip address add "$address/24" dev eth0
	done
	rdma link add rxe0 type rxe netdev eth0
}

# shellcheck source=/dev/null
. "/run/tests/lustre-$1.sh"
echo "status=$?"
while read -r command; do
	eval "$command" </dev/null
	echo "status=$?"
done
