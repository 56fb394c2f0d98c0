#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Compile the mlx5 data path for arm64, and find its barriers in the result.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit 1

cross=/usr/aarch64-linux-gnu/include
if ! command -v clang >/dev/null || [[ ! -f $cross/stdint.h ]]; then
	echo "it needs clang and libc6-dev-arm64-cross" >&2
	[[ -z ${CI:-} ]] || exit 1
	echo "1..0 # SKIP it needs clang and libc6-dev-arm64-cross"
	exit 0
fi

number=0
check() {
	local assembly verdict=ok

	# rdma-core's headers are the same for every processor, so the host's come last.
	assembly=$(clang --target=aarch64-linux-gnu -std=c11 -O2 -D_GNU_SOURCE -Wall -Wextra \
		-Wconversion -Werror -nostdlibinc -isystem "$cross" -idirafter /usr/include \
		-Ilib/include -Ilib -Idrivers -S -o - "drivers/mlx5/$1") || verdict="not ok"
	for barrier in "${@:2}"; do
		grep -qE "^\s*${barrier/ /\\s+}$" <<<"$assembly" || verdict="not ok"
	done
	echo "$verdict $((++number)) - $1 compiles, with ${*:2}"
}

check post.c 'dmb oshst' 'dsb st'
check poll.c 'dmb oshld' 'dmb osh' 'dsb st'
echo "1..$number"
