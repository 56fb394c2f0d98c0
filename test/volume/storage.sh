#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ulnet-target and the storage under it: identity, locks, lost files and syncs, and sandboxes.
source "$(dirname "$0")/lib.sh"

commands=$2 deny=$3 ramdisk=$4
spare=$scratch/spare.img
loops=()

# A loop device that is still open is detached when its last user closes it.
detach_loops() {
	((${#loops[@]} == 0)) || losetup -d "${loops[@]}"
	loops=()
}
trap 'end_jobs; detach_loops; rm -rf "$scratch"' EXIT

# attach FILE: sets loop to a new device.
attach() {
	loop=$(losetup --find --show "$1") && loops+=("$loop")
}

# answers WORD
answers() {
	local word=
	read -r -t 30 -u "$from_client" word
	echo "$word" >>"$scratch/client.log"
	[[ $word == "$1" ]]
}

start_client() {
	rm -f "$scratch"/{to,from} && mkfifo "$scratch"/{to,from} || return 1
	"$commands" "$@" --target "$nid" --port "$port" --set min_reconnect=0.02 --set max_reconnect=0.05 \
		<"$scratch/to" >"$scratch/from" 2>>"$scratch/client.log" &
	exec {to_client}>"$scratch/to" {from_client}<"$scratch/from"
	answers ok
}

# gives WORD COMMAND
gives() {
	echo "$2" | tee -a "$scratch/client.log" >&"$to_client" && answers "$1"
}

# serve PATH[,FLAG]...
serve() {
	start_target -v --volume "v=$1"
}

restart_on() {
	stop_server && serve "$1"
}

logged() {
	eventually grep -qE -- "$1" "$scratch/target.log"
}

logged_id() {
	logged id= && sed -n 's/.*volume v: serving .*, id=\([^,]*\),.*/\1/p' "$scratch/target.log"
}

keeper() {
	pgrep -P "$server" -x ulnet-keeper
}

follows_the_file() {
	local id
	new_image 1M && truncate -s 1M "$spare" && serve "$image" && start_client &&
		logged "volume v: opened by [0-9]+@shm" && gives ok "write 0 512 1" && id=$(logged_id) &&
		restart_on "$spare" && gives EMEDIUMTYPE "write 0 512 2" && cmp -n 1M "$spare" /dev/zero &&
		stop_server && mv "$image" "$scratch/moved" && serve "$scratch/moved" &&
		gives ok "read 0 512 1" && gives ok flush && stop_server || return 1
	# ext4 gives the new file the inode that has just become free.
	cp "$scratch/moved" "$spare" && rm "$scratch/moved" && truncate -s 1M "$scratch/moved" &&
		serve "$scratch/moved" && gives EMEDIUMTYPE "read 0 512 1" &&
		restart_on "$spare,id=$id" && gives ok "read 0 512 1" && gives ok flush && stop_server
}

follows_the_disk() {
	local first second
	new_image 1M && truncate -s 1M "$spare" && attach "$image" && first=$loop &&
		attach "$spare" && second=$loop && serve "$first" && start_client &&
		gives ok "write 1 1000 1" && kill_target && serve "$second" &&
		gives EMEDIUMTYPE "write 0 512 2" && stop_server &&
		attach "$image" && serve "$loop" && gives ok "read 1 1000 1" && gives ok flush &&
		stop_server
}

# Field 14 of the statistics counts discarded sectors. A write of zeroes is not among them.
trims_a_disk() {
	local sectors
	new_image 4M && attach "$image" && sectors=$(awk '{ print $14 }' "/sys/block/${loop##*/}/stat") &&
		serve "$loop" && start_client && gives ok "fua 0 1048576 1" && gives ok "discard 0 1048576" &&
		(($(awk '{ print $14 }' "/sys/block/${loop##*/}/stat") == sectors + 2048)) &&
		truncate -s 2M "$image" && losetup -c "$loop" && gives ENOMEDIUM flush && stop_server
}

# fails_after CAUSE COMMAND...
fails_after() {
	new_image 1M && head -c 1M /dev/zero >"$spare" && serve "$image" && start_client &&
		gives ok "fua 0 512 1" && "${@:2}" && gives ENOMEDIUM flush && logged "has been $1" &&
		gives ENOMEDIUM "read 0 512 1" && gives ENOMEDIUM "write 0 512 1" && stop_server
}

serves_on_after_a_move_and_holes() {
	new_image 1M && serve "$image" && start_client && gives ok "fua 0 1048576 1" &&
		mv "$image" "$spare" && gives ok "discard 0 1048576" && gives ok "zero 0 1048576" &&
		truncate -s 2M "$spare" && gives ok flush && stop_server
}

sees_the_locks_of_qemu() {
	local holder
	new_image 1M && serve "$image" && ! qemu-io -f raw -c "write 0 512" "$image" &>"$out" &&
		! qemu-img create -f raw "$image" 4k &>"$out" && grep -q lock "$out" &&
		restart_on "$image,ro" && ! qemu-img create -f raw "$image" 4k &>"$out" && stop_server ||
		return 1
	qemu-io -f raw -c "write 0 512" -c "sleep 60000" "$image" >/dev/null &
	holder=$!
		eventually grep -q ":$(stat -c %i "$image") 100 101" /proc/locks || return 1
	run --volume "v=$image" && ((status == 1)) && grep -q "QEMU" "$err" && kill "$holder"
}

outlives_a_kill_only_with_its_keeper() {
	local pid
	new_image 1M && serve "$image" && start_client && gives ok "write 0 512 1" && kill_target &&
		serve "$image" && gives ok "write 0 512 2" && gives ok flush &&
		gives ok "write 0 512 3" && pid=$(keeper) && kill -KILL "$pid" && kill_target &&
		serve "$image" && logged "may have lost" && gives EIO flush && gives EIO flush && stop_server
}

# A file system on a disk that runs out of space under it. The odd size makes the file buffered.
remembers_a_failed_write_back() {
	local small=$scratch/small inner=$scratch/inner offset ok=1
	mkdir "$small" "$inner" && mount -t tmpfs -o size=4M none "$small" || return 1
	if truncate -s 64M "$small/fs" && mkfs.ext4 -q -O ^has_journal "$small/fs" &&
		mount -o loop "$small/fs" "$inner"; then
		fallocate -l $((16 * 1024 * 1024 + 1)) "$inner/a" && sync -f "$inner" &&
			serve "$inner/a" && start_client && gives ok "write 0 512 1" && sleep 0.1 && ok=0
		for offset in {0..7}; do
			((ok == 0)) && gives ok "write $((offset << 20)) 1048576 1" || ok=1
		done
		# Another process takes the error, and the target dies without having seen it.
		((ok == 0)) && ! sync -d "$inner/a" 2>/dev/null && mount -o remount,size=80M "$small" &&
			kill_target && serve "$inner/a" && gives EIO flush && stop_server || ok=1
		umount -l "$inner"
	fi
	umount -l "$small"
	return $ok
}

# write_alternate_bytes FIRST
write_alternate_bytes() {
	seq -f 'write %g 1 255' "$1" 2 1023 >"$scratch/lines$1" &&
		"$commands" --target "$nid" --port "$port" <"$scratch/lines$1" >"$scratch/answers$1"
}

merges_across_cores() {
	local first
	new_image 1M && start_target "${three_cores[@]}" --volume "v=$image,pi" || return 1
	write_alternate_bytes 0 &
	first=$!
	write_alternate_bytes 1 && wait "$first" && ! grep -v ok "$scratch"/answers[01] &&
		stop_server && (($(head -c 1024 "$image" | tr -d '\377' | wc -c) == 0))
}

# serves_without CALL
serves_without() {
	local wrapper=(prlimit --fsize=$((512 << 20)) "$deny" EPERM "$1")
	new_image 1G && serve "$image" && logged "threads do the disk I/O" && start_client &&
		gives ok "fua 3 5000 1" && gives ok "zero 10 4096" && gives ok "read 4106 897 1" &&
		gives ok "read 10 4096 0" && gives EFBIG "write $((600 << 20)) 512 1" && gives ok flush &&
		gives ok "discard 65536 65536" && stop_server
}

# notices_in_plain_io COMMAND CHANGE...: with no flush. The client's pause outlasts two checks.
notices_in_plain_io() {
	new_image 1M && serve "$image" && start_client &&
		gives ok "read 0 512 0" && "${@:2}" && sleep 0.03 && gives ENOMEDIUM "$1" && stop_server
}

maps_holes() {
	new_image 16M && serve "$image" && start_client && gives ok "fua 1048576 1048576 1" &&
		gives "hole:1048575 data:1048576 hole:14680064 ok" "map 1 16777215" &&
		gives ok "fastzero 1048576 524288" && gives ok "read 1048576 524288 0" &&
		gives "hole:524288 data:4 ok" "map 1048576 524292" && stop_server
}

# The size alone cannot show the last change: only the canary at the new end does.
follows_growth() {
	new_image 1M && serve "$image" && start_client && gives ENOSPC "write 1048576 4096 1" &&
		truncate -s 2M "$image" && gives ok "write 1048576 4096 1" &&
		truncate -s 3M "$image" && gives "3145728 ok" size && gives ok flush &&
		truncate -s 2M "$image" && truncate -s 3M "$image" && gives ENOMEDIUM flush && stop_server
}

# Each writer that hangs has a thread of the frozen volume's own.
serves_on_beside_a_frozen_file_system() {
	local inner=$scratch/frozen writers=() offset ok=1
	mkdir "$inner" && truncate -s 32M "$scratch/fs" && mkfs.ext4 -q "$scratch/fs" &&
		mount -o loop "$scratch/fs" "$inner" || return 1
	if truncate -s 1M "$inner/a" && new_image 1M &&
		start_target -v --volume "v=$image" --volume "frozen=$inner/a" && fsfreeze -f "$inner"; then
		for offset in 0 4096 8192; do
			"$commands" --volume frozen --target "$nid" --port "$port" \
				<<<"write $offset 4096 1" >"$scratch/frozen$offset" &
			writers+=($!)
			eventually grep -qs ok "$scratch/frozen$offset"
		done
		start_client && gives ok "fua 0 4096 1" && start_client --volume frozen &&
			gives ok "read 65536 4096 0" && (($(cat "$scratch"/frozen[0-9]* | wc -l) == 3)) && ok=0
		fsfreeze -u "$inner"
		wait "${writers[@]}" && (($(cat "$scratch"/frozen[0-9]* | grep -c ok) == 6)) && stop_server || ok=1
	fi
	umount -l "$inner"
	return $ok
}

# shellcheck disable=SC2034
the_example_serves() {
	"$ramdisk" "$nid" >"$scratch/target.log" 2>&1 &
	server=$!
	eventually grep -q ready "$scratch/target.log" && start_client --volume ram &&
		gives ok "fua 3 5000 1" && gives ok "zero 10 4096" && gives ok "read 4106 897 1" &&
		gives ok "read 10 4096 0" && gives "data:9 ok" "map 0 9" && gives ENOSPC "write 67108864 1 1" &&
		stop_server
}

check "a volume's identity follows its file, and can be given" follows_the_file
check "a replaced file fails all I/O" fails_after replaced mv "$spare" "$image"
check "so does an unlinked one" fails_after unlinked rm "$image"
check "and a truncated one" fails_after truncated truncate -s 512K "$image"
check "even by one byte" fails_after truncated truncate -s -1 "$image"
check "or if it has grown again" fails_after truncated cp "$spare" "$image"
check "a file that is moved, discarded or enlarged is served on" serves_on_after_a_move_and_holes
check "a read notices an unlinked file" notices_in_plain_io "read 0 512 0" rm "$image"
check "a write of the last block does not hide a truncation" \
	notices_in_plain_io "write 1048575 1 1" truncate -s -1 "$image"
check "a file's holes show, and a fast zero makes one" maps_holes
check "a file that grows is served and watched at its new size" follows_growth
check "the RAM disk example serves" the_example_serves
check "the target and QEMU refuse each other's images" sees_the_locks_of_qemu
check "kill -9 loses nothing, unless the keeper dies too" outlives_a_kill_only_with_its_keeper
check "two clients keep their bytes of the same blocks" merges_across_cores
check "it serves where io_uring is denied" serves_without io_uring_setup
check "or half denied" serves_without io_uring_enter
check "or fallocate() as well" serves_without io_uring_setup,fallocate
if new_image 1M && attach "$image" 2>/dev/null; then
	check "a disk's identity does not depend on its number" follows_the_disk
	check "a discard reaches a disk as one, and a disk that shrinks fails" trims_a_disk
	check "a frozen file system holds up only its own writes" serves_on_beside_a_frozen_file_system
	check "a failed write-back is reported across kill -9" remembers_a_failed_write_back
else
	skip "block devices and failed write-backs" "no loop devices"
fi
finish
