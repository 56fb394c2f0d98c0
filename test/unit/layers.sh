#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# devtools/check-layers, on a tree of two files.
set -euo pipefail

check=$(dirname "$0")/../../devtools/check-layers
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

# expect STATUS NAME FOLDER INCLUDE HEADER
expect() {
	local status=0
	rm -rf "${root:?}"/*
	mkdir -p "$root/drivers" "$root/$3" "$root/${5%/*}"
	touch "$root/$5"
	echo "#include $4" >"$root/$3/a.c"
	"$check" "$root" 2>"$root/errors" || status=$?
	if [[ $status == "$1" && $(grep -c "^$3/a.c:1: " "$root/errors") == "$1" ]]; then
		echo "ok - $2"
	else
		echo "not ok - $2"
	fi
}

echo 1..7
expect 0 "an include that goes down passes" lib/link/tcp '"link/b.h"' lib/link/b.h
expect 1 "an include that goes up fails" lib/mem '"lnet/b.h"' lib/lnet/b.h
expect 1 "the seam cannot include a link" lib/link '"tcp/b.h"' lib/link/tcp/b.h
expect 1 "a link cannot include another" lib/link/tcp '"link/o2ib/b.h"' lib/link/o2ib/b.h
expect 1 "a relative path does not hide an include" drivers/shm '"../../lib/mem/b.h"' lib/mem/b.h
expect 1 "angle brackets do not hide an include" lib/lnet '<engine/b.h>' lib/engine/b.h
expect 1 "a folder in no layer fails" lib/new '"util/b.h"' lib/util/b.h
