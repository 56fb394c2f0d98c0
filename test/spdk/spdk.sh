#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: spdk.sh ULNET_TARGET ULNETCTL NBDKIT_PLUGIN [MODULE]
# The bdev and the target inside SPDK, on two reactors.
source "$(dirname "$0")/lib.sh"

ulnetctl=$2 plugin=$(realpath "$3")

# The target serves a.img and b.img as the volumes a and b.
start_with_two_volumes() {
	rm -f "$scratch"/[ab].img && truncate -s 16M "$scratch"/{a,b}.img && start target && rpc target <<-END
		bdev_aio_create $scratch/a.img A 512
		bdev_aio_create $scratch/b.img B 4096
		ulnet_target_create $nid --port $port
		ulnet_target_add_volume a A
		ulnet_target_add_volume b B --pi
		ulnet_target_start
	END
}

# attach VOLUME: the parameters for a bdev of the same name.
attach() {
	echo "{\"name\": \"$1\", \"target\": \"$nid\", \"port\": $port, \"volume\": \"$1\"}"
}

# start_bdevperf WORKLOAD SIZE: it runs on both volumes until it is stopped.
start_bdevperf() {
	config bdev_ulnet_create "$(attach a)" bdev_ulnet_create "$(attach b)" >"$scratch/perf.json" &&
		launch perf bdevperf -c "$scratch/perf.json" -q 32 -o "$2" -w "$1" -t 600 -S 600
}

has_read() {
	asks perf "(.bdevs | length == 2) and all(.bdevs[]; .num_read_ops > $1)" bdev_get_iostat
}

# Both bdevs read some more. bdevperf exits on the first error or mismatch.
makes_progress() {
	eventually has_read 0 && eventually has_read "$(jq '[.bdevs[].num_read_ops] | max + 100' "$out")"
}

# moves_threads NAME: turn on the dynamic scheduler under load. At first it counts every thread as
# idle, and so moves those of the second reactor.
moves_threads() {
	asks "$1" '.reactors[-1].lw_threads != []' framework_get_reactors &&
		rpc "$1" framework_set_scheduler dynamic --period 100000 --load-limit 100 &&
		eventually asks "$1" '[.reactors[1:][].lw_threads[]] == []' framework_get_reactors &&
		rpc "$1" framework_set_scheduler dynamic --load-limit 20
}

# verifies_through_restarts SIZE
verifies_through_restarts() {
	start_with_two_volumes && start_bdevperf verify "$1" && makes_progress &&
		moves_threads perf && moves_threads target && makes_progress && save target &&
		stop target && start target "$scratch/saved.json" && makes_progress &&
		kill -KILL "${pids[target]}" && reap "${pids[target]}" &&
		start target "$scratch/saved.json" && makes_progress &&
		asks perf 'all(.driver_specific.ulnet.reconnects > 0)' bdev_get_bdevs &&
		stop perf && stop target
}

runs_the_other_workloads() {
	local workload
	start_with_two_volumes || return 1
	for workload in unmap write_zeroes flush reset; do
		start_bdevperf "$workload" 65536 && eventually is_used && stop perf || return 1
	done
	stop target
}

is_used() {
	asks target 'all(.clients > 1)' ulnet_target_get_volumes
}

# nbd VOLUME COMMAND: the shell command gets the volume's $uri.
nbd() {
	timeout 60 nbdkit -U - "$plugin" "target=$nid" "port=$port" "volume=$1" --run "$2" >"$out" 2>"$err"
}

# shellcheck disable=SC2016
serves_nbdkit() {
	local fio='fio --name=verify --ioengine=nbd --uri="$uri" --rw=randwrite --bsrange=512-256k \
		--iodepth=16 --verify=crc32c --verify_state_save=0'
	start_with_two_volumes && nbd a "$fio" && nbd b "$fio" &&
		nbd b 'qemu-io -f raw -c "write -P 1 0 3M" -c "write -P 2 511 1026" -c "write -z 9000 1M" \
			-c flush -c "read -P 2 511 1026" -c "read -P 0 9000 1M" -c "read -P 1 1537 7463" "$uri"' &&
		nbd b 'nbdcopy "$uri" - | cmp - '"$scratch/b.img" && stop target
}

# shellcheck disable=SC2016
serves_a_logical_volume() {
	start target && rpc target <<-END &&
		bdev_malloc_create -b M 32 4096
		bdev_lvol_create_lvstore M store -c 1048576
		bdev_lvol_create -l store -t thin 8
		ulnet_target_create $nid --port $port
		ulnet_target_start
		ulnet_target_add_volume v store/thin
	END
		nbd v 'qemu-io -f raw -c "write -P 7 3M 4k" "$uri" >&2 && nbdinfo --map --json "$uri"' &&
		answer 'map([.offset, .type]) == [[0, 1], [3145728, 0], [4194304, 1]]' &&
		rpc target <<-END &&
			bdev_ulnet_create U $nid v --port $port
			bdev_lvol_resize store/thin 12
		END
		eventually asks target '.[0].num_blocks * .[0].block_size == 12582912' bdev_get_bdevs -b U &&
		rpc target bdev_lvol_delete store/thin && asks target '. == []' ulnet_target_get_volumes &&
		eventually grep -q "has removed volume 'v'" "$scratch/target.log" && stop target
}

attaches_a_file_of_ulnet_target() {
	new_image 8M && start_target --volume "v=$image" && start client && rpc client <<-END &&
		bdev_ulnet_create U $nid v --port $port --block-size 4096
		bdev_lvol_create_lvstore U store -c 1048576
		bdev_lvol_create -l store kept 2
	END
		save client && stop client &&
		start client "$scratch/saved.json" && rpc client bdev_get_bdevs -b store/kept -t 20000 &&
		rpc client bdev_ulnet_delete U && asks client '. == []' bdev_get_bdevs && stop client && stop_server
}

saves_what_ulnetctl_changed() {
	start_with_two_volumes && "$ulnetctl" --pid "${pids[target]}" volume remove b >"$out" &&
		rpc target ulnet_target_set_access a --allow-read-only '*@shm' &&
		eventually asks target '.[0].claimed == false' bdev_get_bdevs -b B &&
		save target && stop target &&
		start target "$scratch/saved.json" &&
		asks target 'map([.name, .allow_read_only]) == [["a", ["*@shm"]]]' ulnet_target_get_volumes &&
		rpc target ulnet_target_delete && asks target 'all(.claimed == false)' bdev_get_bdevs &&
		rpc target ulnet_target_create "$nid" && stop target
}

bad_input_changes_nothing() {
	local before
	start target && refused target "ulnet_target_create first" ulnet_target_add_volume v M &&
		refused target "any host that reaches" ulnet_target_create "$nid" 192.0.2.1@tcp &&
		refused target "cpumask" ulnet_target_create "$nid" -m '[1000]' &&
		refused target "bogus" ulnet_target_create "$nid" --set bogus=1 && rpc target <<-END &&
			bdev_malloc_create -b M 1 512
			bdev_malloc_create -b N 1 512
			ulnet_target_create $nid
			ulnet_target_add_volume v M
			ulnet_target_start
		END
		rpc target save_config && before=$(<"$out") &&
		refused target "there is a target already" ulnet_target_create "$other_nid" &&
		refused target "no bdev 'X'" ulnet_target_add_volume w X &&
		refused target "another writer" ulnet_target_add_volume w M &&
		refused target "'v'" ulnet_target_add_volume v N &&
		refused target "nonsense" ulnet_target_add_volume w N --allow nonsense &&
		refused target "no volume 'w'" ulnet_target_remove_volume w &&
		refused target "has no volume 'w'" bdev_ulnet_create U "$nid" w &&
		refused target "check that the target has started" bdev_ulnet_create U "$other_nid" v &&
		refused target "taken" bdev_ulnet_create M "$nid" v &&
		refused target "block_size" bdev_ulnet_create U "$nid" v --block-size 1000 &&
		refused target "'port' has the wrong type, or is out of range" bdev_ulnet_create U "$nid" v -p 70000 &&
		refused target "no ulnet bdev 'M'" bdev_ulnet_delete M &&
		rpc target save_config && [[ $(<"$out") == "$before" ]] && stop target
}

# shellcheck disable=SC2016
refuses_a_ram_disk_after_a_restart() {
	start target && rpc target <<-END &&
		bdev_malloc_create -b M 1 512
		ulnet_target_create $nid
		ulnet_target_add_volume v M
		ulnet_target_start
	END
		save target &&
		start client && rpc client bdev_ulnet_create U "$nid" v && stop target &&
		start target "$scratch/saved.json" && eventually grep -q "has other storage" "$scratch/client.log" &&
		stop client && stop target
}

# only NAME COMMAND...: SPDK_TEST_ONLY chooses cases by a part of their names.
only() {
	[[ $1 != *${SPDK_TEST_ONLY:-}* ]] || check "$@"
}

only "bdevperf verifies on shm through a stop and a kill of the target" verifies_through_restarts 4096
only "bdevperf verifies on tcp likewise" on "$tcp_nid" verifies_through_restarts 196608
only "unmap, zeroes, flush and reset" runs_the_other_workloads
only "fio verifies a bdev through nbdkit" on "$tcp_nid" serves_nbdkit
only "a logical volume shows its holes, grows, and goes away" serves_a_logical_volume
only "a bdev on ulnet-target is saved, restored and deleted" attaches_a_file_of_ulnet_target
only "the saved target has what ulnetctl changed" saves_what_ulnetctl_changed
only "bad input is named, and changes nothing" bad_input_changes_nothing
only "a RAM disk is other storage after a restart" refuses_a_ram_disk_after_a_restart
finish
