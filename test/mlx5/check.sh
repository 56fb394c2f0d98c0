#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnetctl check --devices. It takes an ulnetctl with the modelled cards, and the plain one.
# shellcheck source=test/e2e/lib.sh
source "$(dirname "$0")/../e2e/lib.sh"
plain=$2

# reports CARD STATUS FILTER
reports() {
	CARD=$1 run check --devices --json
	((status == $2)) && jq -e "$3" "$out" >/dev/null
}

names_everything() {
	reports sound 0 '(.host | (.ulnet | test("^[0-9]")) and (.libmlx5 | test("so\\.1\\.[0-9]"))
		and (.kernel | startswith("'"$(uname -r)"'"))) and
		(.devices | map(.device) | sort) == ["mlx5_0", "mlx5_1"] and
		all(.devices[]; .port == 1 and .firmware == "16.35.4030" and .transport == "RoCE" and
		(.drivers | map([.driver, .max_indirect])) == [["mlx5", "288"], ["verbs", "0"]])'
}

fails_visibly() {
	reports failing 1 'all(.devices[]; (.drivers[0].steps[-1] | .step == "window" and
		.result == "failed" and (.why | contains("vendor 0x88"))) and
		all(.drivers[1].steps[]; .result != "failed"))' && grep -q "attach this report" "$err"
}

prints_yaml() {
	run check --devices
	((status == 0)) && grep -q "^ *- step: inline send$" "$out"
}

finds_no_device() {
	mkdir -p "$scratch/sys"
	SYSFS_PATH=$scratch/sys "$plain" check --devices >"$out" 2>"$err"
	status=$?
	((status == 1)) && grep -q "kernel:" "$out" && grep -q "no RDMA device" "$err"
}

# refuses MESSAGE ARGUMENT...
refuses() {
	run "${@:2}"
	((status == 2)) && grep -q -- "$1" "$err"
}

check "the report names versions, devices and capabilities" names_everything
check "a sound card passes every step" reports sound 0 \
	'[.devices[].drivers[0].steps[].result] == [range(20) | "passed"]'
check "a failed step is given with its cause" fails_visibly
check "a step that the device lacks is skipped" reports bnxt_re 0 \
	'.devices[0].drivers | length == 1 and (.[0] | ."memory windows" == "no" and
	(.steps | map(.result)) == [range(5) | "passed"] + [range(5) | "skipped"])'
check "an iWARP device is only described" reports siw 0 \
	'.devices[0] | .transport == "iWARP" and (.drivers[0].steps | map(.result)) == ["skipped"]'
check "a port that is down is only described" reports down 0 \
	'[.devices[0].drivers[].steps[].why] == [range(2) | "the port is not active"]'
check "the report is YAML by default" prints_yaml
if compgen -G "/sys/class/infiniband/*" >/dev/null; then
	skip "a host without a device says so" "this host has one"
else
	check "a host without a device says so" finds_no_device
fi
check "only check takes --devices" refuses "unknown option '--devices'" export --devices
check "--devices takes no settings" refuses "leave out" check --devices --set tos=4
finish
