# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The verbs driver passes the suite that every driver must.
"$BUILD/test/conformance/conformance" --driver verbs --from "$CLIENT_IP" --to "$SERVER_IP"

# The spare device has no address, so it is only described.
self_test_passes() {
	"$BUILD/app/ulnetctl" check --devices >report.yaml
	local status=$?
	cat report.yaml
	((status == 0)) && grep -q 'result: passed' report.yaml && grep -q 'no IPv4 address' report.yaml
}

check "the devices pass their self-test" self_test_passes
