# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A volume as /dev/nbd0, as doc/nbd.md has it, with ext4 on it through restarts of the target.

start_target() {
	start target "$BUILD/app/ulnet-target" --nid "$SERVER" --allow "$CLIENT" --state-dir /run/state \
		--volume disk=disk.img
}

attach() {
	nbdkit -U /run/disks.sock "$BUILD/app/nbdkit-ulnet-plugin.so" "nid=$CLIENT" "target=$SERVER" &&
		nbd-client -unix /run/disks.sock /dev/nbd0 -N disk -timeout 180
}

make_and_mount() {
	mkfs.ext4 -q /dev/nbd0 && mkdir -p mnt && mount /dev/nbd0 mnt
}

# writes_through SIGNAL: a file is written and synced while the target is away.
writes_through() {
	local writer
	cp data "mnt/before-$1" || return 1
	# shellcheck disable=SC2154
	kill "-$1" "${pids[target]}"
	wait "${pids[target]}"
	dd if=data of="mnt/during-$1" bs=256k conv=fsync &
	writer=$!
	start_target && wait "$writer"
}

detach() {
	umount mnt && e2fsck -fn /dev/nbd0 && nbd-client -d /dev/nbd0 && stop target
}

image_has_the_files() {
	local file
	for file in {before,during}-{TERM,KILL}; do
		debugfs -R "cat $file" disk.img | cmp - data || return 1
	done
}

truncate -s 32M disk.img
head -c 1M /dev/urandom >data
start_target
check "nbd-client attaches a volume by its name" attach
check "it takes a file system" make_and_mount
check "writes outlast a restart of the target" writes_through TERM
check "and a kill" writes_through KILL
check "after unmounting, fsck finds nothing" detach
check "the target's file has what was written" image_has_the_files
