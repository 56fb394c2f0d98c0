#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Count the instructions for each small send and each completion, in the driver and in libmlx5.
# It fails if, in batches of 16, the driver takes more than half of what libmlx5 does.
# usage: instructions.sh PATH-OF-mlx5-instructions
set -euo pipefail

program=$1
total=8192 status=0
command -v valgrind >/dev/null || { echo "instructions: install valgrind" >&2; exit 1; }
counts=$(mktemp)
trap 'rm -f "$counts"' EXIT

count() {
	valgrind --quiet --tool=callgrind --callgrind-out-file="$counts" --toggle-collect="$2" \
		"$program" "$1" >/dev/null || { echo "instructions: $program $1 failed" >&2; exit 1; }
	awk '$1 == "totals:" && $2 > 0 { print $2; found = 1 } END { exit !found }' "$counts"
}

printf '%-10s %5s %8s %8s %6s\n' each batch ulnet libmlx5 ratio
for batch in 16 1; do
	for what in send sent received; do
		ours=$(count "$batch" "${what}_ulnet")
		theirs=$(count "$batch" "${what}_libmlx5")
		awk -v what="$what" -v batch="$batch" -v a="$ours" -v b="$theirs" -v n="$total" \
			'BEGIN { printf "%-10s %5d %8.1f %8.1f %6.2f\n", what, batch, a / n, b / n, a / b }'
		if ((batch == 16 && 2 * ours > theirs)); then
			echo "instructions: '$what' takes more than half of libmlx5's count" >&2
			status=1
		fi
	done
done
exit "$status"
