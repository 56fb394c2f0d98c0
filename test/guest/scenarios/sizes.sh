# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Verified transfers at the sizes where the protocol changes. Each run is lat, put and get.

# sweep TEXT [EAL ARGUMENT... --]
sweep() {
	local text=$1 size
	shift
	start_perf "$@"
	for size in 0 1 8663 8664 8665 65536 1048576; do
		check "$size bytes on $text" verified "$@" --size "$size"
	done
	check "the server with $text stops cleanly" stop perf
}

sweep "one core"
sweep "three cores" --lcores '(0-2)@(0,1)' --
