# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# For devtools/bench: 1 MiB transfers a second by ulnet and by bare WRITEs, in turn. Both keep eight
# in flight, with the client on CPU 0 and the server on CPU 1.
readonly ROUNDS=5 SECONDS_EACH=4

by_ulnet() {
	local patient=(--set transaction_timeout=30 --set registration=fastreg)
	start_perf -l 1 -- "${patient[@]}"
	"$BUILD/app/ulnet-perf" -l 0 -- "${patient[@]}" --nid "$CLIENT" --connect "$SERVER" --test put \
		--size 1M --depth 8 --time "$SECONDS_EACH" --json >row.json
	stop perf && jq -er '"rate ulnet \(.ops_per_s)"' row.json >>rates
}

is_listening() {
	[[ -n $(ss -Hltn sport = 18515) ]]
}

# Its -D counts the middle of the run, between two margins.
by_writes() {
	local common=(-x 1 -s 1048576 -t 8 -F -D $((SECONDS_EACH + 2)) -f 1)
	taskset -c 1 ib_write_bw -d rxe-server "${common[@]}" >server.log 2>&1 &
	await is_listening && taskset -c 0 ib_write_bw -d rxe-client "${common[@]}" "$SERVER_IP" >row.txt &&
		wait $! && awk '$1 == 1048576 { print "rate ib_write_bw", $4 }' row.txt >>rates
}

for ((round = 1; round <= ROUNDS; round++)); do
	check "round $round by ulnet" by_ulnet
	check "round $round by ib_write_bw" by_writes
done
cat rates
