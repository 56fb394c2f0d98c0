# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Two NUMA nodes with hugepages, and a CPU for the management lcore.
provide() {
	echo "$1" >/sys/devices/system/cpu/cpu2/online
	for pages in /sys/devices/system/node/node[01]/hugepages/hugepages-2048kB/nr_hugepages; do
		echo $(($1 * 128)) >"$pages"
	done
}

trap 'provide 0' EXIT
provide 1
start server "$BUILD/test/guest/load" server.status "$SERVER" -
timeout "$PATIENCE" "$BUILD/test/guest/placement" "$CLIENT" "$SERVER"
check "a server on hugepages stops cleanly" stop server
