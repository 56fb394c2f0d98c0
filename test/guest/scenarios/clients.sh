# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Four client processes share one address and one target, and none owns the address's NID.

readonly COUNT=4 MIB=1

# copies N: through an nbdkit of its own, new data goes into volume N and comes out the same.
copies() {
	head -c "${MIB}M" /dev/urandom >"source$1.img" &&
		nbdcopy "source$1.img" "nbd+unix:///?socket=/run/nbd$1.sock" &&
		nbdcopy "nbd+unix:///?socket=/run/nbd$1.sock" "copy$1.img" &&
		cmp "source$1.img" "volume$1.img" && cmp "source$1.img" "copy$1.img"
}

start_clients() {
	local i
	for ((i = 0; i < COUNT; i++)); do
		nbdkit -U "/run/nbd$i.sock" -P "nbdkit$i.pid" "$BUILD/app/nbdkit-ulnet-plugin.so" \
			"nid=$CLIENT" "target=$SERVER" "volume=v$i" && await test -s "nbdkit$i.pid" || return
	done
}

all_copy_at_once() {
	local i job jobs=() status=0
	for ((i = 0; i < COUNT; i++)); do
		copies "$i" &
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do
		wait "$job" || status=1
	done
	return "$status"
}

volumes=()
for ((i = 0; i < COUNT; i++)); do
	truncate -s "${MIB}M" "volume$i.img" "copy$i.img"
	volumes+=(--volume "v$i=volume$i.img")
done
start target "$BUILD/app/ulnet-target" --nid "$SERVER" --allow "$CLIENT" "${volumes[@]}"
check "$COUNT clients on one address open their volumes" start_clients
check "a server starts on that address beside them" start perf "$BUILD/app/ulnet-perf" --listen "$CLIENT"
check "the clients copy at once" all_copy_at_once
check "both servers stop cleanly" stop perf target
