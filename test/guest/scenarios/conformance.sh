# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The verbs driver passes the suite that every driver must.
"$BUILD/test/conformance/conformance" --driver verbs --from "$CLIENT_IP" --to "$SERVER_IP"
check "every device passes its self-test" "$BUILD/app/ulnetctl" check --devices
