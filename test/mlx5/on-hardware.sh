#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# On a host with ConnectX ports: the conformance suite, verified transfers and the benchmark, with
# the mlx5 driver and then with verbs.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit 1

if (($# != 2)); then
	echo "usage: $0 ADDRESS ADDRESS    two IPv4 addresses of this host's cards" >&2
	exit 2
fi
from=$1 to=$2 dir=${BUILD:-build}-release
perf=$dir/app/ulnet-perf
devtools/install-packages build && devtools/configure release &&
	ninja -C "$dir" --quiet app/ulnet-perf test/conformance/conformance || exit 1

status=0 server=
trap '[[ -z $server ]] || kill "$server"' EXIT
for driver in mlx5 verbs; do
	echo "== $driver"
	"$dir/test/conformance/conformance" --driver "$driver" --from "$from" --to "$to" ||
		{ status=1; continue; }
	common=(--port 9987 --set "driver=$driver")
	exec 3< <(exec "$perf" --listen "$to@o2ib" "${common[@]}")
	server=$!
	if read -r _ <&3; then
		client=("$perf" --connect "$to@o2ib" --nid "$from@o2ib" "${common[@]}")
		"${client[@]}" --test put --size 512K --frags 257 --verify || status=1
		"${client[@]}" --test get --size 512K --pi --verify || status=1
		"${client[@]}" || status=1
		kill "$server"
	fi
	wait "$server" || status=1
	server=
done
exit "$status"
