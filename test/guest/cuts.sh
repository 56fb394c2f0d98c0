# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# fio verifies a volume while rails are cut and restored: on tcp by test/volume/rails.sh, and on
# Soft-RoCE by scenarios/long-rails.sh. A port is the switch's end of a host's cable. The caller has
# await, and a pair of functions cut_KIND PORT and mend_KIND PORT for each kind of cut.

# Two jobs, for transfers that fit in a message and for those that do not. fio tells a stale block
# from a new one only if a job has one block size, and is not time-based.
readonly LARGE_OFFSET=1048576
start_fio() {
	fio --ioengine=nbd "--uri=$1" --rw=randwrite --iodepth=8 --loops=100000000 --randrepeat=0 \
		--verify=crc32c --verify_fatal=1 --verify_state_save=0 --thread --output-format=json \
		--output=fio.json --name=small --bs=4k --size=$((31 * 4))k \
		--name=large --bs=128k --size=$((13 * 128))k --offset=$LARGE_OFFSET >fio.log 2>&1 &
	fio=$!
}

# Fails unless fio was still running, and has found nothing amiss. Sets longest_ms.
stop_fio() {
	kill "$fio" || return
	wait "$fio"
	longest_ms=$(sed -n '/^{/,$p' fio.json | jq -e '.jobs |
		select(length == 2 and all(.error == 0 and .read.io_bytes > 0)) |
		map(.read.lat_ns.max, .write.lat_ns.max) | max / 1e6 | ceil')
}

# carried PORT: sets carried to its bytes, in both directions.
carried() {
	local name received sent
	while read -r name received _ _ _ _ _ _ _ sent _; do
		[[ $name != "$1:" ]] || carried=$((received + sent))
	done </proc/net/dev
}

has_carried() {
	carried "$1" && ((carried >= $2))
}

# shares_traffic PERCENT "PORT..." COMMAND...: the ports are in pairs, each a host's two rails. Each
# carries that much of its host's traffic while the command runs.
shares_traffic() {
	local port bytes=() i=0 percent
	for port in $2; do
		carried "$port" && bytes+=("$carried")
	done
	"${@:3}" || return
	for port in $2; do
		carried "$port" && bytes[i]=$((carried - bytes[i])) && i=$((i + 1))
	done
	i=0
	for port in $2; do
		percent=$((100 * bytes[i] / (bytes[i] + bytes[i ^ 1]))) i=$((i + 1))
		echo "# $port carried $percent%"
		((percent >= $1)) || return
	done
}

# block_at IMAGE OFFSET: prints the header that fio gave the block, which differs in each pass.
block_at() {
	od -An -tx8 -j "$2" -N 48 "$1"
}

is_rewritten_or_fio_gone() {
	[[ $(block_at "$1" "$2") != "$3" || ! -e /proc/$fio ]]
}

# fio_moves_on IMAGE: each job starts a new pass, which it does only once all its I/O has ended.
fio_moves_on() {
	local offset
	for offset in 0 $LARGE_OFFSET 0 $LARGE_OFFSET; do
		await is_rewritten_or_fio_gone "$1" "$offset" "$(block_at "$1" "$offset")" && kill -0 "$fio" || return
	done
}

now_ms() {
	echo $((${EPOCHREALTIME/[.,]/} / 1000))
}

# survives_cuts URI IMAGE COUNT "SECONDS..." "KIND..." "PORT...": the lengths, kinds and ports take
# turns. A cut lasts until fio has moved on, and no less than its length. A rail counts as back
# once it has carried more than fio can have had in flight.
survives_cuts() {
	local lengths kinds ports i kind port started back_ms slowest_ms=0
	read -ra lengths <<<"$4" && read -ra kinds <<<"$5" && read -ra ports <<<"$6"
	start_fio "$1"
	fio_moves_on "$2" || return
	for ((i = 0; i < $3; i++)); do
		kind=${kinds[i % ${#kinds[@]}]} port=${ports[i % ${#ports[@]}]}
		echo "cut $((i + 1)): $port, $kind"
		"cut_$kind" "$port" && sleep "${lengths[i % ${#lengths[@]}]}" && fio_moves_on "$2" || return
		carried "$port" && started=$(now_ms) && "mend_$kind" "$port" &&
			await has_carried "$port" $((carried + 2 * 1024 * 1024)) || return
		back_ms=$(($(now_ms) - started))
		echo "back after $back_ms ms"
		((back_ms < slowest_ms)) || slowest_ms=$back_ms
	done
	fio_moves_on "$2" && stop_fio || return
	echo "# $3 cuts: the longest I/O took $longest_ms ms; traffic was back on a rail within $slowest_ms ms"
}
