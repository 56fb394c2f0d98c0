#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Programs that add one net and read no files get further rails, from ULNET_CONFIG or by an import.
# After the programs of lib.sh it takes the examples ramdisk_target and ramdisk_client.
# shellcheck source=test/hosts/wired.sh
source "$(dirname "$0")/wired.sh"

host=$5 ramdisk_target=$7 ramdisk_client=$8 conf=$scratch/lustre.conf
readonly BOTH='options lnet networks=tcp(eth0,eth1)'

# serve TEXT COMMAND...: on the target, with ULNET_CONFIG unless TEXT is empty.
serve() {
	echo "$1" >"$conf" && : >"$scratch/target.log"
	ULNET_CONFIG=${1:+$conf} ip netns exec target "${@:2}" >>"$scratch/target.log" 2>&1 &
	daemon=$!
	eventually grep -q ready "$scratch/target.log"
}

# listens "ADDRESS:PORT...": on the target, and nowhere else.
listens() {
	[[ $(ip netns exec target ss -Hltn | awk '{ print $4 }' | sort | xargs) == "$1" ]]
}

ramdisk() {
	ULNET_CONFIG=$conf timeout 20 ip netns exec client "$ramdisk_client" "$@"
}

examples_use_both() {
	serve "$BOTH" "$ramdisk_target" --no-pci --no-huge --no-shconf -m 128 --lcores "0@($cpus)" -- 192.0.2.2@tcp &&
		listens "192.0.2.2:9987 198.51.100.2:9987" && echo -n hello | ramdisk 192.0.2.2@tcp 4096 &&
		ip link set client-eth0 down && [[ $(ramdisk 198.51.100.2@tcp 4096 5) == hello ]] && stop_daemon
}

# admits_one_client TEXT STEP...: the second rail has the port and the allow list of the first.
admits_one_client() {
	serve "$1" "$host" 192.0.2.2@tcp 7000 allow=198.51.100.7@tcp "${@:2}" serve &&
		listens "192.0.2.2:7000 198.51.100.2:7000" && ! ctl ping 198.51.100.2@tcp --port 7000 &&
		ip -n client address add 198.51.100.7/24 dev eth1 &&
		ctl ping --nid 198.51.100.7@tcp 198.51.100.2@tcp --port 7000 && stop_daemon
}

takes_the_files_list() {
	serve $'net:\n- net type: tcp\n  local NI(s):\n  - interfaces:\n      0: eth1\nallow:\n- 198.51.100.1@tcp' \
		"$host" 192.0.2.2@tcp 7000 serve && ! ctl ping 192.0.2.2@tcp --port 7000 &&
		ctl ping 198.51.100.2@tcp --port 7000 && stop_daemon
}

adds_a_net_of_the_file() {
	serve 'options lnet networks=tcp(eth0),tcp1(eth1)' "$host" 192.0.2.2@tcp 7000 add=198.51.100.2@tcp1 serve &&
		ctl ping 198.51.100.2@tcp1 --port 7000 && stop_daemon
}

stays_on_loopback() {
	serve "$BOTH" "$host" 127.0.0.1@tcp 7000 serve && listens 127.0.0.1:7000 && stop_daemon
}

# refuses_file TEXT PATTERN
refuses_file() {
	echo "$1" >"$conf"
	! ULNET_CONFIG=$conf timeout 20 ip netns exec target "$host" 192.0.2.2@tcp 7000 2>"$err" && grep -q -- "$2" "$err"
}

refuses_wrong_files() {
	refuses_file 'options lnet networks=tcp(eth0' "ULNET_CONFIG: $conf:1: " &&
		refuses_file 'options lnet networks=tcp(eth0,eth9)' "ULNET_CONFIG: $conf:1: .*eth9"
}

check "the examples serve and dial on both rails" wired two-subnets examples_use_both
check "a rail from the file has the program's port and allow list" wired two-subnets admits_one_client "$BOTH"
check "so has a rail that is imported" wired two-subnets admits_one_client "" "import=$BOTH"
check "and one that the program has failed to add again" wired two-subnets admits_one_client "$BOTH" \
	fail-to-add=198.51.100.2@tcp
check "a program without an allow list gets the file's" wired two-subnets takes_the_files_list
check "a program may add a second net that the file has too" wired two-subnets adds_a_net_of_the_file
check "a program on loopback stays there" wired two-subnets stays_on_loopback
check "a wrong file is an error that names the variable" wired two-subnets refuses_wrong_files
finish
