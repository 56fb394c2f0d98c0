#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: replay.sh ULNETCTL ULNETD [SESSION...]
# Plays the sessions to ulnetctl, in a network namespace of its own, and compares its answers with
# those that test/guest/lnetctl has recorded from real lnetctl. Prints TAP.
set -u
here=$(dirname "$(realpath "$0")")
PATH=$PATH:/usr/sbin:/sbin

if [[ ${1-} != --inside ]]; then
	unshare -rn ip link add probe type veth peer name probe-peer 2>/dev/null && exec unshare -rn "$0" --inside "$@"
	echo "1..0 # SKIP no network namespace"
	exit 0
fi
if [[ $(ip -brief link show up) ]]; then
	echo "Bail out! this is not a new network namespace"
	exit 1
fi

# shellcheck source=test/lnetctl/play.sh
. "$here/play.sh"
side=ulnet bin=$(dirname "$(realpath "$2")") scratch=$(mktemp -d)
export RUNTIME_DIRECTORY=$scratch/near
trap 'kill "$far_host"; rm -rf "$scratch"' EXIT
mkdir "$RUNTIME_DIRECTORY" && make_hosts || exit

sessions=("${@:4}")
((${#sessions[@]} > 0)) || sessions=("$here"/sessions/*.txt)
count=0 failed=0
for session in "${sessions[@]}"; do
	session=$(realpath "$session") result=ok
	(cd "$here/files" && play "$session") >"$scratch/transcript"
	[[ -z ${TRANSCRIPTS:-} ]] || cp "$scratch/transcript" "$TRANSCRIPTS/${session##*/}"
	"$here/compare.py" "$session" "$scratch/transcript" >"$scratch/faults" || result="not ok" failed=1
	sed 's/^# //; s/^/# /' "$scratch/faults"
	count=$((count + 1))
	echo "$result $count - ulnetctl agrees with lnetctl on ${session##*/}"
done
echo "1..$count"
exit $failed
