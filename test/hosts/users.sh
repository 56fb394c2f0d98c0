#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# User namespaces, dropped privilege, and several users on one host.
# shellcheck source=test/hosts/lib.sh
source "$(dirname "$0")/lib.sh"

container=(unshare --user --map-root-user)
# Otherwise the first user to start would own the runtime directory's "dpdk".
mkdir -m 777 "$RUNTIME_DIRECTORY/dpdk"

can_make_containers() {
	"${first_user[@]}" "${container[@]}" true
}

# as USER_ARRAY [container] COMMAND...: run a function of lib.sh as that user.
as() {
	local user="$1[@]" confined
	confined=("${!user}")
	if [[ $2 == container ]]; then
		confined+=("${container[@]}")
		shift
	fi
	"${@:2}"
}

start_ulnetd() {
	start "$scratch/ulnetd" --nid "$nid"
}

# ulnetctl finds no process there, and so pings from a NID of its own.
answers_directly() {
	RUNTIME_DIRECTORY=$scratch/none answers "$nid"
}

is_unreachable() {
	! answers_directly && ((status == 1))
}

one_user_meets_across_a_container() {
	as first_user start_ulnetd && as first_user container answers_directly && stop_daemon &&
		as first_user container start_ulnetd && as first_user answers_directly &&
		as first_user names_cause "in use by process $daemon;" "$host" "$nid" "$port" && stop_daemon
}

# Both are user 0 in their containers.
two_users_containers_stay_apart() {
	local first
	as first_user container start_ulnetd || return
	first=$daemon
	as second_user container is_unreachable && as second_user container start_ulnetd &&
		as second_user container answers_directly && stop_daemon &&
		as first_user container answers_directly && daemon=$first stop_daemon
}

# Without a map every user shows as 65534, the server's own too.
unmapped_users_stay_apart() {
	# shellcheck disable=SC2034
	local owner=("${first_user[@]}" unshare --user) stranger=("${second_user[@]}" unshare --user)
	as owner start_ulnetd && as owner answers_directly && as stranger is_unreachable && stop_daemon
}

serves_after_dropping_privilege() {
	# shellcheck disable=SC2034
	local nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	start "$host" "$nid" "$port" become-nobody allocate serve && as nobody eventually answers_directly &&
		answers_directly && as first_user is_unreachable && stop_daemon
}

# In the mount namespace of process $1, whose /tmp is its own.
each_user_reaches_their_own_node() {
	local plain=(nsenter --mount --root "--target=$1" "--wd=$scratch" env -u RUNTIME_DIRECTORY -u XDG_RUNTIME_DIR)
	local confined=("${plain[@]}" "${first_user[@]}") first
	start ./ulnetd --nid "$nid" || return
	first=$daemon
	confined=("${plain[@]}" "${second_user[@]}")
	start ./ulnetd --nid "$other_nid" && attempt ./ulnetctl net show && grep -q "$other_nid" "$out" &&
		stop_daemon && confined=("${plain[@]}" "${first_user[@]}") &&
		attempt ./ulnetctl net show && grep -q "$nid" "$out" && daemon=$first stop_daemon &&
		[[ -z $(ls -A "/proc/$1/root/tmp") ]]
}

two_users_share_tmp() {
	start unshare --mount sh -c 'mount -t tmpfs none /tmp && echo ready && exec sleep 120' &&
		each_user_reaches_their_own_node "$daemon"
}

an_unusable_runtime_directory_is_named() {
	RUNTIME_DIRECTORY=$scratch/none serves "$nid" "$scratch/ulnetd" --nid "$nid" &&
		grep -q "no telemetry.*$scratch/none.*RUNTIME_DIRECTORY" "$scratch/server.log"
}

# Each is process 1, as in containers that share the host's /run.
two_pid_namespaces_share_a_runtime_directory() {
	local confined=(unshare --pid --kill-child)
	mkdir "$RUNTIME_DIRECTORY/dpdk/.ulnetKILLED" && touch -d yesterday "$_" &&
		start_ulnetd && start "$scratch/ulnetd" --nid "$other_nid" &&
		ctl net show --nid "$nid" && ctl net show --nid "$other_nid" &&
		[[ ! -e $RUNTIME_DIRECTORY/dpdk/.ulnetKILLED ]]
}

needs="needs root and user namespaces"
check_if can_make_containers "$needs" "one user's processes meet on shm across a rootless container" \
	one_user_meets_across_a_container
check_if can_make_containers "$needs" "two users' containers have the same NID and stay apart" \
	two_users_containers_stay_apart
check_if can_make_containers "$needs" "a namespace that maps no user lets no other user in" \
	unmapped_users_stay_apart
check_if can_change_user "needs root" "a host that drops privilege serves its old and its new user" \
	serves_after_dropping_privilege
check_if can_mount "needs root" "two users without XDG_RUNTIME_DIR each reach their own node" \
	two_users_share_tmp
check "a server says why it has no telemetry socket" an_unusable_runtime_directory_is_named
check_if can_mount "needs root" "two servers with one process id each have a socket" \
	two_pid_namespaces_share_a_runtime_directory
finish
