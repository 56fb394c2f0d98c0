#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Every way to register, with either kind of memory, whole and in pieces; protection information.
source "$(dirname "$0")/lib.sh"

for registration in fastreg cached once global; do
	for memory in pool user; do
		for frags in 1 257; do
			check "$registration, $memory memory, $frags pieces" verifies --size 1M \
				--set "registration=$registration" --memory "$memory" --frags "$frags"
		done
	done
done
check "pieces of a small message" verifies --size 3976 --frags 257
check "more pieces than bytes" verifies --size 5 --frags 257
check "a deep queue" verifies --size 8K --depth 1024
check "protection information on one block" verifies --pi --size 512
check "protection information at the largest size" verifies --pi --size 1032192
check "protection information across pieces" verifies --pi --size 64K --frags 257 --memory user

walks() {
	run --yield --time 0.05 --json "$@"
	((status == 0)) && rows 'length == 1 and all(.ops > 0 and .errors == 0)'
}
check "a walk ends within its working set" walks --test get --size 5000 --working-set 50K
check "a rewritten source" walks --test put --size 64K --rewrite --memory user
finish
