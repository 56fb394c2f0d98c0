# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Verified transfers under every kind of key, from both kinds of memory, whole and in pieces.
for registration in fastreg cached once global; do
	mode=(--set "registration=$registration")
	start_perf -l 1 -- "${mode[@]}"
	for memory in pool user; do
		for frags in 1 257; do
			check "$registration, $memory memory, $frags pieces" \
				verified "${mode[@]}" --size 131072 --memory "$memory" --frags "$frags"
		done
	done
	check "$registration, protection information" verified "${mode[@]}" --size 65536 --pi
	check "the $registration server stops cleanly" stop perf
done
