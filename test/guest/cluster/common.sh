# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# In a guest: what it needs whether it runs Lustre or ulnet.

PATIENCE=200 # seconds; spent only by a check that fails

# await COMMAND...: repeat it until it succeeds.
await() {
	local deadline=$((SECONDS + PATIENCE))
	until "$@" >await.log 2>&1; do
		if ((SECONDS > deadline)); then
			cat await.log
			echo "waited in vain for: $*"
			return 1
		fi
		sleep 0.3
	done
}

# says PATTERN COMMAND...: it succeeds, and what it prints matches.
says() {
	local output
	"${@:2}" >says.log && ! IFS= read -r -d '' output <says.log && [[ $output =~ $1 ]] && return
	cat says.log
	return 1
}

# lacks PATTERN COMMAND...: it succeeds, and what it prints does not match.
lacks() {
	"${@:2}" >says.log && ! grep -E -- "$1" says.log
}

# put FILE LINE...
put() {
	printf '%s\n' "${@:2}" >"$1"
}

# bring_up INTERFACE ADDRESS...: with IPv6 only if it is given such an address, and with a
# Soft-RoCE device. Only the first IPv4 address has a subnet: a kernel dials from the last that has
# one, whatever its NID.
bring_up() {
	local address prefix=24
	[[ $* == *:* ]] || echo 1 >"/proc/sys/net/ipv6/conf/$1/disable_ipv6"
	{
		echo "link set $1 mtu 4200 up"
		for address in "${@:2}"; do
			if [[ $address == *:* ]]; then
				echo "address add $address/64 dev $1 nodad"
			else
				echo "address add $address/$prefix dev $1"
				prefix=32
			fi
		done
	} | ip -batch - && rdma link add "rxe-$1" type rxe netdev "$1"
}

# own_table INTERFACE ADDRESS: of several interfaces on one subnet, each carries the traffic of its
# own address. These are the settings of Lustre's manual.
own_table() {
	local table=$((100 + ${1#eth})) conf=/proc/sys/net/ipv4/conf/$1
	echo 1 >"$conf/arp_ignore" && echo 2 >"$conf/arp_announce" &&
		ip -batch - <<-END
			route add ${2%.*}.0/24 dev $1 src $2 table $table
			rule add from $2 table $table
		END
}

# What the host shows when a check fails.
last_words() {
	local log
	for log in *.out; do
		[[ ! -e $log ]] || tail -n 12 "$log" | sed "s/^/${log%.out}: /"
	done
	dmesg | grep -E 'LNet|Lustre' | tail -n 8
	rdma statistic show | tr -d '\n' | sed 's/ [a-z_]* 0\b//g; s/$/\n/'
}
