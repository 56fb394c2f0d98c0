#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# devtools/is-expected-skip, on the project's own list.
set -eu

# expect STATUS NAME TEST REASON CONDITIONS
expect() {
	local status=0
	"$(dirname "$0")/../../devtools/is-expected-skip" "${@:3}" || status=$?
	((status == $1)) || printf 'not '
	echo "ok - $2"
}

echo 1..6
expect 0 "a driver may lack what is listed for it" conformance-verbs "the device has no indirect keys"
expect 1 "another driver may not" conformance-mlx5 "the device has no indirect keys"
expect 1 "an unlisted reason fails" conformance-verbs "the device has no windows"
expect 1 "a test's whole name must match" conformance-shm2 "the device has no ports"
expect 0 "a user may skip what needs root" hosts-users "needs root" $'user\nsanitizer'
expect 1 "root in CI may not" hosts-users "needs root" sanitizer
