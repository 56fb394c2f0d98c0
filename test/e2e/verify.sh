#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Every byte arrives at each size around the limits, with one and three cores, with and without root.
source "$(dirname "$0")/lib.sh"

sizes=(0 1 3975 3976 3977 65536 1048576)

# sized BYTES CORES [EAL ARGS --]
sized() {
	verifies "${@:3}" --size "$1" &&
		rows "all(.size == $1 and (.cores | length == $2 and all(.ops > 0)))"
}

for size in "${sizes[@]}"; do
	check "$size bytes, one core" sized "$size" 1
	check "$size bytes, three cores" sized "$size" 3 "${three_cores[@]}"
done
drop_root
for size in "${sizes[@]}"; do
	check "$size bytes, an ordinary user" sized "$size" 1
done
check "three cores, an ordinary user" sized 65536 3 "${three_cores[@]}"
check "user memory, an ordinary user" verifies --size 1M --memory user
finish
