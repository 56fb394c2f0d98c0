#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Standard tools doing I/O through nbdkit, the plugin and ulnet-target.
source "$(dirname "$0")/lib.sh"

plugin=$(realpath "$2") ulnetctl=$(dirname "$1")/ulnetctl
socket=$scratch/nbd.sock
other_socket=$scratch/other.sock
uri="nbd+unix:///?socket=$socket"
mib=${VOLUME_FULL:+1024} mib=${mib:-16}
source=$scratch/source.img copy=$scratch/copy.img

start_nbdkit_with() {
	rm -f "$socket" "$scratch/pid"
	nbdkit -f -U "$socket" -P "$scratch/pid" "$plugin" "target=$nid" "port=$port" "$@" \
		>>"$scratch/nbdkit.log" 2>&1 &
	client=$!
	eventually test -s "$scratch/pid"
}

start_nbdkit() {
	start_nbdkit_with volume=v "$@" && timeout 20 nbdinfo --size "$uri" >/dev/null
}

stop_nbdkit() {
	kill "$client" && reap "$client" && ((status == 0))
}

# served SIZE FLAGS COMMAND...: run the command while a new volume is served.
served() {
	new_image "$1" && start_target --volume "v=$image$2" && start_nbdkit && "${@:3}" &&
		stop_nbdkit && stop_server
}

# Random data with a hole, which the tools turn into writes of zeroes.
make_source() {
	head -c "${mib}M" /dev/urandom >"$source" && fallocate -p -o 1M -l 3M "$source"
}

# copies COMMAND...: the command gets a source and a destination. The volume starts with other data.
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

# io COMMAND...: run these commands of qemu-io on the volume.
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
		"write -P 4 3145729 1048000" "read -P 4 3145729 1048000" \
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

logged() {
	grep -q "$1" "$scratch/nbdkit.log"
}

reports_a_shrunk_file() {
	truncate -s 1M "$image" && fails "Input/output error" "read 2M 4k" &&
		logged "replaced, unlinked or truncated"
}

reports_other_storage() {
	mv "$image" "$copy" && kill_target && new_image 1M && start_target --volume "v=$image" &&
		fails "Input/output error" "write -P 1 0 4k" && logged "other storage under this name" &&
		cmp -n 4096 "$image" /dev/zero
}

# The target dies together with the process that would have synced its file.
reports_lost_writes() {
	local keeper
	qemu-io -f raw -t unsafe -c "write 0 4k" -c "write 4k 4k" -c "write 8k 4k" "$uri" >"$out" &&
		keeper=$(pgrep -P "$server") && kill -KILL "$keeper" && kill_target &&
		start_target --volume "v=$image" && io "read 0 4k" || return 1
	! nbdcopy --flush - "$uri" <<<data 2>"$err" && grep -q "Input/output error" "$err" &&
		logged "flush: acknowledged writes may have been lost"
}

# Two nbdkits write alternate bytes of the same blocks.
merges_the_bytes_of_two_clients() {
	local other
	# shellcheck disable=SC2016
	seq -f 'write -q -P 255 %g 1' 0 2 1023 | nbdkit -U - "$plugin" "target=$nid" volume=v \
		--run 'qemu-io -f raw -t unsafe "$uri"' >"$err" 2>&1 &
	other=$!
	seq -f 'write -q -P 255 %g 1' 1 2 1023 | qemu-io -f raw -t unsafe "$uri" >"$out" &&
		reap "$other" && io "read -P 255 0 1024"
}

# No I/O meets the truncation before the target dies. A new client may use what is left.
refuses_a_truncated_file_after_a_restart() {
	io "write -f -P 7 0 4k" && truncate -s 0 "$image" && truncate -s 4M "$image" && kill_target &&
		start_target --volume "v=$image" && fails "Input/output error" "read 0 4k" &&
		stop_nbdkit && start_nbdkit && io "write -P 8 0 4k" &&
		kill_target && start_target --volume "v=$image" && io "read -P 8 0 4k"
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

# refused PATTERN ARGUMENT...: nbdkit neither goes into the background nor leaves its socket.
refused() {
	timeout 30 nbdkit -U "$other_socket" "$plugin" "${@:2}" >"$out" 2>"$err"
	status=$?
	((status == 1 && $(wc -l <"$err") == 1)) && grep -qE "$1" "$err" && [[ ! -e $other_socket ]]
}

names_what_is_wrong() {
	refused "give target=NID" volume=v &&
		refused "volume= is given twice" "target=$nid" volume=v volume=w &&
		refused "target= is given twice" "target=$nid" "target=$other_nid" &&
		refused "cannot list the volumes.*Connection refused" "target=$other_nid" &&
		refused "unknown parameter 'size'" size=1 &&
		refused "port=0 is out of range" port=0 &&
		refused "unknown log-level" log-level=loud &&
		refused "bogus" "target=$nid" volume=v set=bogus=1 &&
		refused "has no volume 'w'" "target=$nid" volume=w &&
		refused "Connection refused.*check that the target runs" "target=$other_nid" volume=v
}

fails_at_start_in_every_mode() {
	local absent=("target=$other_nid" volume=v)
	refused "check that the target runs" -f "${absent[@]}" &&
		refused "check that the target runs" --run "echo ran" "${absent[@]}" && [[ ! -s $out ]] &&
		refused "may write the --pidfile" -P "$scratch/none/pid" "target=$nid" volume=v
}

# serves ARGUMENT...: another nbdkit serves the volume to the command of its --run.
serves() {
	# shellcheck disable=SC2016
	timeout 30 nbdkit -U - --run 'qemu-io -f raw -c "write 0 4k" "$uri"' "$plugin" "target=$nid" \
		volume=v "port=$port" "$@" >"$out" 2>"$err"
}

# A shm target serves only its own user. Any user may use tcp, on a port that needs no privilege.
drops_privilege() {
	local nobody=(-u 65534 -g 65534) other_socket=$scratch/open/nbd.sock
	chmod 711 "$scratch" && mkdir -m 777 "$scratch/open" && new_image 1M &&
		start_target --volume "v=$image" &&
		refused "as this user \(uid 65534\)" "${nobody[@]}" --run true "target=$nid" volume=v &&
		stop_server || return 1
	local nid=$tcp_nid
	start_target --volume "v=$image" && serves "${nobody[@]}" && stop_server
}

stops_while_it_waits_for_the_target() {
	kill -STOP "$server"
	nbdkit -U "$other_socket" -P "$scratch/other.pid" "$plugin" "target=$nid" volume=v &
	local parent=$!
	eventually test -s "$scratch/other.pid" && kill "$parent" && reap "$parent" && ((status != 0)) &&
		kill -CONT "$server" && eventually has_ended "$(<"$scratch/other.pid")"
}

logs_more_when_asked() {
	local line="peer $nid is up"
	serves && [[ ! -s $err ]] && serves verbose=true && grep -q "^nbdkit: ulnet: $line" "$err" &&
		! grep -q EAL "$err" && serves -v && grep -q "debug: $line" "$err" &&
		serves log-level=info && grep -q "$line" "$err" && grep -q EAL "$err" &&
		serves log-level=error && ! grep -q "$line" "$err"
}

# nbdkit's stderr is a full pipe, and the target's restart makes the plugin log.
serves_while_nobody_reads_the_log() {
	local pipe result
	new_image 4M && start_target --volume "v=$image" && mkfifo "$scratch/nbdkit.log" || return 1
	exec {pipe}<>"$scratch/nbdkit.log"
	dd if=/dev/zero of="$scratch/nbdkit.log" oflag=nonblock 2>/dev/null
	start_nbdkit verbose=true && comes_back 1
	result=$?
	exec {pipe}>&-
	return $result
}

# refuses_strangers NID: a second plugin dials NID, which is the first plugin's and no target's.
refuses_strangers() {
	new_image 1M && start_target --volume "v=$image" && start_nbdkit "nid=$1" verbose=true &&
		refused "cannot open volume" "target=$1" volume=v &&
		eventually grep -q "refused.* allow" "$scratch/nbdkit.log" && io "write 0 4k"
}

listens_on_no_port() {
	ss -Hltnp >"$out" && grep -q "pid=$server," "$out" && ! grep "pid=$client," "$out"
}

# request COMMAND LENGTH: an NBD request for offset 0, each argument being two hexadecimal digits.
request() {
	printf '%b' "\x25\x60\x95\x13\0\0\0\x$1cookie$1\0\0\0\0\0\0\0\0\0\0\0\x$2"
}

# finishes_after_disconnect COMMAND...: the command runs while the write waits for a frozen target.
finishes_after_disconnect() {
	local requests
	new_image 5001 && start_target --volume "v=$image" && rm -f "$scratch/requests" &&
		mkfifo "$scratch/requests" || return 1
	nbdkit -v -s --oldstyle "$plugin" "target=$nid" volume=v <"$scratch/requests" >"$out" 2>"$err" &
	client=$!
	exec {requests}>"$scratch/requests"
	# nbdkit itself refuses a write that has not reached the plugin when it reads the disconnect.
	eventually test -s "$out" && kill -STOP "$server" &&
		{ request 01 04 && printf kept && eventually grep -q "pwrite count" "$err" &&
			request 02 00; } >&"$requests"
	exec {requests}>&-
	sleep 1.2 && "$@" && kill -CONT "$server" && reap "$client" &&
		[[ $(head -c 4 "$image" | tr -d '\0') == kept ]]
}

stop_nbdkit_slowly() {
	kill "$client" && sleep 1.2
}

# The first client is killed while its write waits for a frozen target.
orders_requests_behind_those_of_a_dead_client() {
	local user
	new_image 32M && start_target --volume "v=$image" && start_nbdkit -v && kill -STOP "$server" || return 1
	qemu-io -f raw -c "write -P 1 0 32M" "$uri" &
	user=$!
	eventually grep -q "pwrite count" "$scratch/nbdkit.log" && kill -KILL "$user" && reap "$user" || return 1
	io "read -P 1 31M 4k" &
	user=$!
	eventually grep -q "pread count" "$scratch/nbdkit.log" && kill -CONT "$server" && reap "$user" &&
		((status == 0))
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

uri_of() {
	echo "nbd+unix:///$1?socket=$socket"
}

# io_on EXPORT COMMAND...
io_on() {
	local uri
	uri=$(uri_of "$1") && io "${@:2}"
}

# lists NAMES_AND_SIZES, as JSON.
lists() {
	nbdinfo --list --json --no-content "$uri" >"$out" &&
		jq -e "[.exports[] | .[\"export-name\", \"export-size\"]] == $1" "$out" >/dev/null
}

start_with_two_volumes() {
	new_image 1M && rm -f "$copy" && truncate -s 2M "$copy" &&
		start_target --volume "v=$image" --volume "w=$copy"
}

serves_every_volume_by_name() {
	start_with_two_volumes && start_nbdkit_with && lists '["v", 1048576, "w", 2097152]' &&
		io_on v "write -P 118 0 1" && io_on w "write -P 119 0 1" &&
		[[ $(head -qc 1 "$image" "$copy") == vw ]] &&
		! io_on x%0Ay "read 0 1" && logged "has no volume 'x?y'" &&
		! io "read 0 1" && logged "the client named no export" && stop_nbdkit && stop_server
}

serves_no_other_volume_than_the_one_given() {
	start_with_two_volumes && start_nbdkit && lists '["v", 1048576]' && io_on v "read 0 1" &&
		! io_on w "read 0 1" && logged "serves only 'v'" && stop_nbdkit && stop_server
}

keeps_to_the_storage_of_an_export() {
	start_with_two_volumes && start_nbdkit_with && io_on v "read 0 1" && stop_server &&
		start_target --volume "v=$copy" && ! io_on v "write -P 1 0 4k" && cmp -n 4096 "$copy" /dev/zero
}

follows_volumes_that_come_and_go() {
	start_with_two_volumes && start_nbdkit_with && io_on v "read 0 1" &&
		"$ulnetctl" --pid "$server" volume remove w >"$out" && lists '["v", 1048576]' &&
		"$ulnetctl" --pid "$server" volume remove v >"$out" && ! io_on v "read 0 1" &&
		eventually "$ulnetctl" --pid "$server" volume add v "$copy" >"$out" 2>"$err" &&
		io_on v "write 1M 1M" && stop_nbdkit && stop_server
}

# nbdkit is stopped meanwhile, so it never finds the name unused.
follows_a_volume_that_is_replaced_at_once() {
	start_with_two_volumes && start_nbdkit_with && io_on v "read 0 1" &&
		"$ulnetctl" --pid "$server" volume remove w >"$out" && kill -STOP "$client" &&
		"$ulnetctl" --pid "$server" volume remove v >"$out" &&
		eventually "$ulnetctl" --pid "$server" volume add v "$copy" >"$out" 2>"$err" &&
		kill -CONT "$client" && io_on v "write 1M 1M" && stop_nbdkit && stop_server
}

# More extents than one answer of the target holds, and a hole of more than 32 bits.
maps_the_holes() {
	seq -f 'write -q %.0f 64k' 0 131072 $((299 * 131072)) | qemu-io -f raw -t unsafe "$uri" >"$out" &&
		nbdinfo --map --json "$uri" >"$out" && jq -e 'map(select(.type == 0).offset) == [range(300) * 131072] and
			(map(select(.type == 3).length) | add) == 5 * 1073741824 - 300 * 65536' "$out" >/dev/null
}

# Not every file system can zero a range and keep its space.
zeroes_fast_or_not_at_all() {
	nbdinfo --can fast-zero "$uri" && io "write -P 1 0 2M" "write -z -u -n 0 1M" "read -P 0 0 1M" &&
		if io "write -z -n 1M 1M"; then
			io "read -P 0 1M 1M"
		else
			grep -q "not supported" "$out" && io "read -P 1 1M 1M"
		fi
}

has_size() {
	(($(nbdinfo --size "$uri") == $1 << 20))
}

shows_a_grown_volume() {
	"$ulnetctl" --pid "$server" volume grow v 2M >"$out" && has_size 2 && io "write 1M 1M" &&
		stop_server && truncate -s 3M "$image" && start_target --volume "v=$image" &&
		eventually has_size 3 && io "write 2M 1M"
}

make_source
for nid in "$shm_nid" "$tcp_nid"; do
	check "qemu-img, nbdcopy and fio on ${nid#*@}" served "${mib}M" "" tools_agree
done
check "the same under pi" served "${mib}M" ,pi tools_agree
nid=$shm_nid
check "parts of blocks" served 4M ,pi takes_any_bytes
check "two clients in the same blocks" served 1M ,pi merges_the_bytes_of_two_clients
check "discards and zeroes" served 4M "" gives_space_back_when_allowed
check "each volume is the export of its name" serves_every_volume_by_name
check "volume= serves that volume alone" serves_no_other_volume_than_the_one_given
check "an export keeps to its storage between clients" keeps_to_the_storage_of_an_export
check "volumes come and go" follows_volumes_that_come_and_go
check "a volume that is replaced at once is followed too" follows_a_volume_that_is_replaced_at_once
check "holes are mapped" served 5G "" maps_the_holes
check "a fast zero is fast or changes nothing" served 2M "" zeroes_fast_or_not_at_all
check "a new client gets a grown volume's size" served 1M "" shows_a_grown_volume
check "two nbdkits on one host" on "$tcp_nid" served 1M "" serves
check "a file of an odd size" served 5001 "" reaches_an_odd_end
check "a read-only volume" served 1M ,ro is_read_only
check "a file that shrinks is an I/O error" served 4M "" reports_a_shrunk_file
check "other storage behind the name is an I/O error" served 1M "" reports_other_storage
if [[ $(stat -fc %T "$scratch") != @(tmpfs|ramfs) ]]; then
	check "a flush fails once writes may have been lost" served 1M "" reports_lost_writes
else
	skip "a flush fails once writes may have been lost" "a file in memory loses none"
fi
check "a restart does not hide a truncation" served 4M "" refuses_a_truncated_file_after_a_restart
check "a limit on the file's size is no space" reports_a_size_limit
if unshare -Urm true 2>/dev/null; then
	check "a full disk is no space, and the target serves on" reports_a_full_disk
else
	skip "a full disk" "no user namespaces"
fi
check "wrong parameters are named" served 1M "" names_what_is_wrong
check "a failed start is one line and status 1, however nbdkit runs" served 1M "" fails_at_start_in_every_mode
if ((EUID == 0)) && setpriv --reuid=65534 true 2>/dev/null; then
	check "with --user it serves, or says why not" drops_privilege
else
	skip "with --user it serves, or says why not" "not root"
fi
check "a signal ends a start that waits" served 1M "" stops_while_it_waits_for_the_target
check "-v, verbose and log-level" served 1M "" logs_more_when_asked
check "a log that nobody reads stops no I/O" serves_while_nobody_reads_the_log
check "only the target may connect on shm" refuses_strangers "$other_nid"
check "the plugin does not listen on tcp" on "$tcp_nid" served 1M "" listens_on_no_port
check "a slow write finishes after NBD_CMD_DISC" finishes_after_disconnect true
check "and also when nbdkit is stopped" finishes_after_disconnect stop_nbdkit_slowly
check "a new client comes after the requests of a dead one" orders_requests_behind_those_of_a_dead_client
check "the plugin and the target sleep while idle" served 1M "" sleeps_while_idle
check "requests wait for an absent target, but nbdkit can stop" outlasts_the_target
check "config, busy-poll and timeout" on "$tcp_nid" takes_a_config_file
finish
