#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Sandboxes, missing files and resource limits: each program works, or names the cause and stops.
# shellcheck source=test/hosts/lib.sh
source "$(dirname "$0")/lib.sh"

optional_calls=io_uring_setup,io_uring_enter,io_uring_register,mbind,get_mempolicy,set_mempolicy
optional_calls+=,move_pages,process_vm_readv,process_vm_writev,userfaultfd,membarrier,mlock
optional_calls+=,fallocate

# shellcheck disable=SC2016
hiding=(unshare --mount sh -c 'for dir in $0; do mount -t tmpfs none $dir || exit; done; exec "$@"')

each_needed_call_is_named() {
	local call confined
	for call in sched_setaffinity timerfd_create epoll_create1 socket eventfd2; do
		confined=("$deny" ENOSYS "$call")
		names_cause "${call%2}\(\) failed.*sandbox" "$host" "$nid" "$port" || return
	done
}

tcp_works() {
	local confined=("$@")
	moves_data tcp
}

can_hide_proc() {
	is_plain_build && can_mount
}

can_limit_processes() {
	is_plain_build && can_change_user
}

# From one process up to what the host needs, EAL fails at different steps, and then the engine.
every_process_limit_is_named() {
	local limit confined
	for limit in 1 2 3 4 5; do
		confined=(prlimit "--nproc=$limit" "${first_user[@]}")
		names_cause "ulimit -u" "$host" "$nid" "$port" || return
	done
}

# A server that has said "ready" must be able to take a connection.
the_fewest_descriptors_that_start_suffice() {
	local limit confined
	for ((limit = 30; limit < 100; limit++)); do
		confined=(prlimit "--nofile=$limit")
		if start "$scratch/ulnetd" --nid "$nid"; then
			answers "$nid" && stop_daemon
			return
		fi
		grep -q "ulimit -n" "$scratch/server.log" || return
	done
	false
}

check "optional system calls may be denied" everything_works "$deny" EPERM "$optional_calls"
check "a denied call that EAL needs is named by every program" \
	everything_stops "sched_setaffinity.*sandbox" "$deny" EPERM sched_setaffinity
check "each call that the engine needs is named" each_needed_call_is_named
check "shm names a denied memfd_create" everything_stops "memfd_create.*sandbox" "$deny" EPERM memfd_create
check "tcp works without memfd_create" tcp_works "$deny" EPERM memfd_create

check "one CPU, the last allowed, is enough" everything_works taskset -c "${cpus##*[-,]}"

check_if can_hide_proc "needs root and no sanitizer" "neither /proc nor the rest of /sys is needed" \
	everything_works "${hiding[@]}" "/sys/class /sys/kernel /sys/devices/system/node /proc"
check_if can_mount "needs root" "CPUs missing from /sys are named" \
	everything_stops "/sys/devices/system/cpu.*mount" "${hiding[@]}" /sys

check "tight limits on file size, locked memory, stack and descriptors are enough" \
	everything_works prlimit --fsize=$((1 << 20)) --memlock=0 --stack=$((128 << 10)) --nofile=64
check "shm names a file size limit below one connection" \
	everything_stops "ulimit -f" prlimit --fsize=65536
check "tcp works under that limit" tcp_works prlimit --fsize=65536
check "too small a stack is named" everything_stops "ulimit -s" prlimit --stack=$((64 << 10))
check "too few descriptors are named" everything_stops "ulimit -n" prlimit --nofile=16
check "the fewest descriptors that start a server let it answer" the_fewest_descriptors_that_start_suffice
check_if is_plain_build "needs no sanitizer" "1 GiB of address space is enough" \
	everything_works prlimit --as=$((1 << 30)) --stack=$((8 << 20))
check_if is_plain_build "needs no sanitizer" "too little address space is named" \
	everything_stops "ulimit -v" prlimit --as=$((48 << 20)) --stack=$((8 << 20))
check_if can_limit_processes "needs root and no sanitizer" "too few processes are named" \
	every_process_limit_is_named
finish
