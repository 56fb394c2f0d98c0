#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# A volume between two network namespaces with two rails, through nbdkit and the plugin. Further
# arguments choose among the layouts of two-hosts. VOLUME_FULL makes it 50 cuts in each.
here=$(dirname "$(realpath "$0")")
# shellcheck source=test/hosts/private.sh
source "$here/../hosts/private.sh"
source "$here/lib.sh"
source "$here/../guest/cuts.sh"

program=$(realpath "$1") plugin=$(realpath "$2") layouts=("${@:3}")
((${#layouts[@]} > 0)) || layouts=(two-subnets one-subnet ipv6)
readonly URI="nbd+unix:///?socket=$scratch/nbd.sock" PORTS="target-eth0 target-eth1 client-eth0 client-eth1"
if [[ ${VOLUME_FULL:-} ]]; then
	# Longer than an I/O may take, and now and then long enough for every retry to have backed off.
	mib=1024 cuts=50 seconds="1.2 1.2 1.2 1.2 1.2 1.2 1.2 1.2 1.2 1.2 1.2 1.2 20"
else
	mib=64 cuts=3 seconds=0
fi

await() {
	eventually "$@"
}

# The switch drops the port's frames in both directions, and no host sees why.
cut_silently() {
	nft -f - <<-END
		table netdev cut {
			chain in { type filter hook ingress device $1 priority 0; policy drop; }
			chain out { type filter hook egress device $1 priority 0; policy drop; }
		}
	END
}

mend_silently() {
	nft delete table netdev cut
}

# The host loses its carrier, and the other host sees nothing.
cut_unplugged() {
	ip link set "$1" down
}

mend_unplugged() {
	ip link set "$1" up
}

# The host's administrator takes the interface down.
cut_down() {
	ip -n "${1%-*}" link set "${1#*-}" down
}

# Linux has dropped the interface's routes, which a network manager would add again.
mend_down() {
	ip -n "${1%-*}" link set "${1#*-}" up || return
	[[ $layout != one-subnet ]] || ip -n "${1%-*}" route add 192.0.2.0/24 dev "${1#*-}" table "100${1: -1}"
}

# The program gives up its interface. For eth0 that is the one with its primary NID.
cut_deleted() {
	change_interface del "$1"
}

mend_deleted() {
	change_interface add "$1"
}

change_interface() {
	local pid=$server
	[[ $2 == target-* ]] || pid=$(<nbd.pid)
	ip netns exec "${2%-*}" "${program%/*}/ulnetctl" --pid "$pid" net "$1" --net tcp --if "${2#*-}"
}

# served RATE COMMAND...: run the command while a new volume is served over new rails.
served() {
	local target=192.0.2.2@tcp client
	[[ $layout != ipv6 ]] || target=2001:db8::2@tcp
	nft flush ruleset && "$here/two-hosts" "$layout" "$1" && new_image "${mib}M" && rm -f nbd.{sock,pid} || return
	ip netns exec target "$program" --config lustre.conf --allow '*@tcp' --volume "v=$image" >target.log 2>&1 &
	server=$!
	eventually grep -qs ready target.log || return
	ip netns exec client nbdkit -f -U nbd.sock -P nbd.pid "$plugin" config=lustre.conf "target=$target" \
		volume=v >nbdkit.log 2>&1 &
	client=$!
	eventually test -s nbd.pid && "${@:2}" >"$out" && grep '^#' "$out" &&
		kill "$client" && reap "$client" && ((status == 0)) && stop_server
}

copies() {
	shares_traffic 40 "$PORTS" nbdcopy source.img "$URI" && cmp source.img "$image" &&
		shares_traffic 40 "$PORTS" nbdcopy "$URI" copy.img && cmp source.img copy.img
}

# The stopped process's sockets fill, and its host still answers for it.
outlasts_a_stop() {
	local copy
	carried target-eth1
	nbdcopy source.img "$URI" &
	copy=$!
	await has_carried target-eth1 $((carried + 4 * 1024 * 1024)) && kill -STOP "$server" || return
	sleep 2
	kill -CONT "$server" && wait "$copy" && cmp source.img "$image" && ! grep rail_timeout target.log nbdkit.log &&
		echo "# the target was stopped for 2 s"
}

export RUNTIME_DIRECTORY=$scratch/run
mount -t tmpfs run /run && mkdir "$RUNTIME_DIRECTORY" && cd "$scratch" || exit
echo 'options lnet networks=tcp(eth0,eth1)' >lustre.conf
head -c "${mib}M" /dev/urandom >source.img
for layout in "${layouts[@]}"; do
	ways="silently unplugged down"
	# Linux drops the IPv6 addresses of an interface that is taken down.
	[[ $layout != ipv6 ]] || ways="silently unplugged silently"
	check "$layout: each rail carries 40% of a copy, in either direction" served "" copies
	check "$layout: fio verifies while either rail is cut and restored, $cuts times" \
		served 400mbit survives_cuts "$URI" "$image" "$cuts" "$seconds" "$ways" "$PORTS"
	check "$layout: and while each of the four interfaces is deleted and added" \
		served 400mbit survives_cuts "$URI" "$image" $((cuts + 1)) "$seconds" deleted "$PORTS"
done
check "$layout: a stopped target keeps its rails" served 400mbit outlasts_a_stop
finish
