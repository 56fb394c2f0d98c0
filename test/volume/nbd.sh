#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Standard tools doing I/O through nbdkit, the plugin and ulnet-target.
source "$(dirname "$0")/lib.sh"

plugin=$(realpath "$2")
socket=$scratch/nbd.sock
uri="nbd+unix:///?socket=$socket"
mib=${VOLUME_FULL:+1024} mib=${mib:-16}
source=$scratch/source.img copy=$scratch/copy.img

start_nbdkit() {
	rm -f "$socket" "$scratch/pid"
	nbdkit -f -U "$socket" -P "$scratch/pid" "$plugin" "target=$nid" volume=v "port=$port" "$@" \
		>>"$scratch/nbdkit.log" 2>&1 &
	client=$!
	eventually test -s "$scratch/pid"
}

stop_nbdkit() {
	kill "$client" && reap "$client" && ((status == 0))
}

# served SIZE FLAGS COMMAND...: on a new volume.
served() {
	new_image "$1" && start_target --volume "v=$image$2" && start_nbdkit && "${@:3}" &&
		stop_nbdkit && stop_server
}

# Random data with a hole, which the tools turn into writes of zeroes.
make_source() {
	head -c "${mib}M" /dev/urandom >"$source" && fallocate -p -o 1M -l 3M "$source"
}

# copies COMMAND...: which takes a source and a destination. The volume starts with other data.
copies() {
	io "write -P 0x5a 0 8M" && "$@" "$source" "$uri" && cmp "$source" "$image" &&
		rm -f "$copy" && truncate -s "${mib}M" "$copy" && "$@" "$uri" "$copy" && cmp "$source" "$copy"
}

fio_verifies() {
	fio --name=verify --ioengine=nbd --uri="$uri" --rw=randwrite --bsrange=512-64k --iodepth=16 \
		--size="${mib}M" --verify=crc32c --verify_state_save=0 --output-format=json \
		--output="$out" >"$err" 2>&1 &&
		sed -n '/^{/,$p' "$out" | jq -e '.jobs[0] | .error == 0 and .read.io_bytes > 0 and
			.read.io_bytes == .write.io_bytes' >/dev/null
}

tools_agree() {
	copies qemu-img convert -n -f raw -O raw && copies nbdcopy && fio_verifies
}

# io COMMAND...: of qemu-io.
io() {
	local word commands=()
	for word; do
		commands+=(-c "$word")
	done
	qemu-io -f raw -d unmap "${commands[@]}" "$uri" >"$out" 2>&1
}

# fails PATTERN COMMAND
fails() {
	! io "$2" && grep -q "$1" "$out"
}

takes_any_bytes() {
	io "write -P 1 0 3M" "write -f -P 2 511 1026" "write -P 3 2000 1" "write -z 2100 5000" flush \
		"read -P 1 0 511" "read -P 2 511 1026" "read -P 1 1537 463" "read -P 3 2000 1" \
		"read -P 1 2001 99" "read -P 0 2100 5000" "read -P 1 7100 2M"
}

kib_used() {
	echo $(($(stat -c %b "$image") / 2))
}

gives_space_back_when_allowed() {
	io "write -P 1 0 4M" "write -z 0 2M" flush && (($(kib_used) >= 4096)) &&
		io "write -z -u 2M 1M" "discard 3M 1M" flush "read -P 0 0 4M" && (($(kib_used) < 2200))
}

reaches_an_odd_end() {
	(($(nbdinfo --size "$uri") == 5001)) && head -c 5001 "$source" >"$copy" &&
		nbdcopy "$copy" "$uri" && cmp "$copy" "$image"
}

is_read_only() {
	nbdinfo --is read-only "$uri" && nbdcopy "$uri" - | cmp - "$image"
}

reports_a_shrunk_file() {
	truncate -s 1M "$image" && fails "Input/output error" "read 2M 4k" && io "read -P 0 0 4k"
}

# The target has a tmpfs of its own, with room for a quarter of the volume.
reports_a_full_disk() {
	# shellcheck disable=SC2016
	local wrapper=(unshare -Urm sh -c 'mount -t tmpfs -o size=1M tmpfs "$0" &&
		truncate -s 4M "$0/v" && exec "$@"' "$scratch/small")
	mkdir "$scratch/small" && start_target --volume "v=$scratch/small/v" && start_nbdkit &&
		fails "No space left" "write 0 2M" &&
		io "discard 0 4M" "write -P 7 3M 512k" "write -z 3M 4k" "read -P 0 3M 4k" "read -P 7 3076k 4k" &&
		stop_nbdkit && stop_server
}

reports_a_size_limit() {
	local wrapper=(prlimit --fsize=$((512 << 20)))
	served 1G "" eval 'fails "No space left" "write 600M 4k" && io "write 0 4k"'
}

# refused PATTERN PARAMETER...: before nbdkit goes into the background.
refused() {
	! timeout 30 nbdkit --exit-with-parent -U "$scratch/other.sock" "$plugin" "${@:2}" 2>"$err" &&
		grep -qE "$1" "$err"
}

names_what_is_wrong() {
	refused "give target=NID and volume=NAME" "target=$nid" &&
		refused "unknown parameter 'size'" size=1 &&
		refused "port=0 is out of range" port=0 &&
		refused "bogus" "target=$nid" volume=v set=bogus=1 &&
		refused "has no volume 'w'" "target=$nid" volume=w &&
		refused "Connection refused.*check that ulnet-target runs" "target=$other_nid" volume=v
}

sleeps_while_idle() {
	io "write 0 4k" && sleep 0.2 && (($(cpu_percent "$client" "$server") < 2)) && io "read 0 4k"
}

# comes_back PATTERN
comes_back() {
	local user
	kill_target || return 1
	io "write -P $1 0 1M" "read -P $1 0 1M" &
	user=$!
	sleep 0.4
	start_target --volume "v=$image" && reap "$user" && ((status == 0))
}

# The first time, nbdkit is usually still starting.
outlasts_the_target() {
	new_image 4M && start_target --volume "v=$image" && start_nbdkit && comes_back 1 &&
		comes_back 2 && kill_target || return 1
	io "read 0 4k" &
	sleep 0.3
	stop_nbdkit
}

takes_a_config_file() {
	printf 'net:\n- net type: tcp\n  local NI(s):\n  - nid: %s\n' "$nid" >"$scratch/lnet.conf"
	new_image 1M && start_target --volume "v=$image" &&
		start_nbdkit "config=$scratch/lnet.conf" busy-poll=true timeout=1 && io "write 0 4k" &&
		kill_target && fails "Input/output error" "read 0 4k" && stop_nbdkit
}

make_source
for nid in "$shm_nid" "$tcp_nid"; do
	check "qemu-img, nbdcopy and fio on ${nid#*@}" served "${mib}M" "" tools_agree
done
check "the same under pi" served "${mib}M" ,pi tools_agree
nid=$shm_nid
check "parts of blocks" served 4M ,pi takes_any_bytes
check "discards and zeroes" served 4M "" gives_space_back_when_allowed
check "a file of an odd size" served 5001 "" reaches_an_odd_end
check "a read-only volume" served 1M ,ro is_read_only
check "a file that shrinks is an I/O error" served 4M "" reports_a_shrunk_file
check "a limit on the file's size is no space" reports_a_size_limit
if unshare -Urm true 2>/dev/null; then
	check "a full disk is no space, and the target serves on" reports_a_full_disk
else
	skip "a full disk" "no user namespaces"
fi
check "wrong parameters are named" served 1M "" names_what_is_wrong
check "the plugin and the target sleep while idle" served 1M "" sleeps_while_idle
check "requests wait for an absent target, but nbdkit can stop" outlasts_the_target
check "config, busy-poll and timeout" on "$tcp_nid" takes_a_config_file
finish
