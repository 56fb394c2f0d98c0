# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Verified transfers at the sizes where the protocol changes. Each run is lat, put and get.
for lcores in 0@0 '(0-2)@(0,1)'; do
	start_perf --lcores "${lcores/%@0/@1}" --
	for size in 0 1 3975 3976 3977 65536 1048576; do
		check "$size bytes on lcores $lcores" verified --lcores "$lcores" -- --size "$size"
	done
	check "the server for lcores $lcores stops cleanly" stop perf
done
