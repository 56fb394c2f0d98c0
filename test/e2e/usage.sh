#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Bad input gets one line with the cause and the fix, and leaves nothing behind.
source "$(dirname "$0")/lib.sh"

# EAL would keep its files here.
export RUNTIME_DIRECTORY=$scratch/run
mkdir -m 777 "$RUNTIME_DIRECTORY"

tidily() {
	"$@" && [[ -z $(ls -A "$RUNTIME_DIRECTORY") ]]
}

wrong() {
	check "${*:2}" tidily refuses 2 "$@"
}

wrong_eal() {
	check "${*:2}" tidily refuses 2 "EAL cannot start \(.*($1).*\): ." "${@:2}" -- --test lat
}

answers() {
	run "$1"
	((status == 0)) && [[ ! -s $err ]] && grep -qE -- "$2" "$out"
}

nid_is_taken() {
	start_server && refuses 1 "$nid.*$server" --listen "$nid" && stop_server
}

logs_at_info() {
	run "$@" --test lat --time 0.01 --yield
	((status == 0)) && grep -q 'peer .*@shm' "$err" && grep -q 'registration=' "$err"
}

stdout_is_full() {
	out=/dev/full run --test lat --time 0.01 --yield
	said 1 'cannot write the results'
}

check "--help" answers --help 'peer_credits'
check "--version" answers --version '^ulnet-perf [0-9]+\.[0-9]+\.[0-9]+$'

wrong "unknown option '--fast': see --help" --fast
wrong 'EAL arguments go before a --' -l 0
wrong "unexpected argument 'put'" put
wrong '--size needs a value' --size
wrong 'give lat, put, get, request or volume' --test put,ping
wrong 'put twice' --test put,get,put
wrong 'give pool, user or unregistered' --memory gpu
wrong 'give shm' --net pigeon
for size in -1 1048577 2M 1025K 1G 8x '' '8,' 8- 8-2M 18446744073709551624; do
	wrong 'give 0 to 1048576 bytes' --size "$size"
done
for seconds in 0 -1 nan inf 1s; do
	wrong 'give seconds above 0' --time "$seconds"
done
wrong 'smaller first' --size 4K-8
wrong 'at most 64' --size 0-1M,0-1M,0-1M
wrong 'leave out --depth' --test lat --depth 8
wrong '--reads needs --test request or volume' --reads 70
wrong '--bidir needs --test put or get' --test lat,put --bidir
wrong 'without --verify or --rate' --test put --bidir --rate 10
wrong '--volume needs --connect' --test volume --volume v
wrong '--volume needs --test volume' --connect "$nid" --volume v
wrong 'overwrites the volume' --connect "$nid" --test volume --volume v --verify
wrong 'its target decides' --connect "$nid" --test volume --volume v --pi
wrong 'give --reads 50' --test volume --verify --reads 70
wrong '--size of 1 or more' --test volume --size 0
wrong '--size does not apply to --listen' --listen "$nid" --size 8
wrong '--sleep and --yield' --sleep --yield
wrong '--json and --csv' --json --csv
wrong 'does not fit in --csv' --histogram --csv
wrong 'no lcore' -l 0 -- --clients 2
wrong 'a NID of its own' --clients 2 --nid "$nid"
wrong 'from 1 to 1024' --clients 1025
wrong 'from 1 to 4096' --depth 0
wrong 'from 1 to 257' --frags 258
wrong 'needs --test put' --test get --rewrite
wrong 'without --verify' --test put --working-set 1M --verify
wrong 'working set of 65536 bytes' --test put --size 64K --working-set 4K
wrong 'from 1 to 65535' --port 65536
wrong 'multiple of 512' --pi --size 1000
wrong 'to 1032192' --pi --size 1M
wrong '--connect: .*1@shmm' --connect 1@shmm
wrong '--listen: .*256\.0\.0\.1' --listen 256.0.0.1@o2ib
wrong '--nid: ' --nid ''
wrong 'another process' --connect 0@lo
wrong 'exclude each other' --listen "$nid" --connect "$other_nid"
wrong 'leave out --nid' --listen "$nid" --nid "$other_nid"
wrong 'another NID' --connect "$nid" --nid "$nid"
wrong 'write TUNABLE=VALUE' --set ntx
wrong 'colour' --set colour=red
wrong 'registration.*fastreg' --set registration=never
wrong 'lcore' --mgmt-lcore 77
check "control characters stay out of the terminal" refuses 2 "'a\?b\?\[2J'" --test $'a\nb\e[2J'

# Where there are two patterns, the second is what DPDK 25.11 says.
wrong_eal "unrecognized option '--fast'|unknown argument --fast" --fast
wrong_eal 'makes it exit' --help
wrong_eal "'stray' is not an EAL option" stray
wrong_eal 'unavailable' --lcores 0@1000
wrong_eal "Option -c|'coremask' and 'lcores'" -l "${cpus%%[-,]*}" -c 1
wrong_eal "not compatible|'legacy-mem' and 'in-memory'" --legacy-mem --in-memory
wrong_eal 'socket-mem|numa-mem' --no-huge --socket-mem 64
wrong_eal 'memory' --no-huge -m 99999999

check "nobody listens" tidily refuses 1 "cannot reach $nid .*--listen $nid" --connect "$nid"
# No RDMA device ever has the loopback address.
check "no such device" tidily refuses 1 'RDMA device' --listen 127.0.0.1@o2ib --port 9988
check "the NID has an owner" tidily nid_is_taken
check "stdout takes nothing" tidily stdout_is_full
check "no arguments leave no files" tidily verifies --size 8
check "telemetry leaves no socket" tidily verifies --telemetry -- --size 8

check "ulnet's defaults may be given by hand" \
	tidily verifies --no-pci --no-huge --no-shconf --no-telemetry -- --size 8
check "-v logs the peer and the key mode" logs_at_info -v
check "so does EAL's --log-level" logs_at_info --log-level=ulnet:info --

drop_root
check "an ordinary user leaves no files" tidily verifies --size 8
RUNTIME_DIRECTORY=/proc/none check "no writable directory is needed" verifies --size 8
finish
