#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Compile the mlx5 data path for arm64 and for this host, and find its barriers in the result. The
# model of the card would not notice a missing barrier.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit 1

cross=/usr/aarch64-linux-gnu/include
if ! command -v clang >/dev/null || [[ ! -f $cross/stdint.h ]]; then
	echo "1..0 # SKIP it needs clang and libc6-dev-arm64-cross"
	exit 0
fi

number=0
# Processor, file, function, and the barriers that it must have, in their order.
check() {
	local flags=() assembly found verdict=ok

	# rdma-core's headers are the same for every processor, so the host's come last.
	[[ $1 == aarch64 ]] && flags=(-nostdlibinc -isystem "$cross" -idirafter /usr/include)
	assembly=$(clang --target="$1-linux-gnu" -std=c11 -O2 -D_GNU_SOURCE -Wall -Wextra -Wconversion \
		-Werror "${flags[@]}" -Ilib/include -Ilib -Idrivers -S -o - "drivers/mlx5/$2") ||
		verdict="not ok"
	found=$(awk -v name="$3:" '$1 == name { inside = 1 } $1 == ".size" { inside = 0 }
		inside && $1 ~ /^(dmb|dsb|sfence)$/ { $1 = $1; print }' <<<"$assembly" | paste -sd,)
	[[ $found == "$4" ]] || { verdict="not ok"; echo "# found $found"; }
	echo "$verdict $((++number)) - on $1, $3 has $4"
}

check aarch64 post.c ul_mlx5_doorbell 'dmb oshst,dsb st,dsb st'
check aarch64 poll.c read_ring 'dmb oshld,dmb osh'
check aarch64 poll.c ul_mlx5_cq_release 'dmb osh'
check aarch64 poll.c ul_mlx5_cq_arm 'dsb st,dsb st'
if [[ $(uname -m) == x86_64 ]]; then
	check x86_64 post.c ul_mlx5_doorbell 'sfence,sfence'
	check x86_64 poll.c ul_mlx5_cq_arm 'sfence,sfence'
fi
echo "1..$number"
