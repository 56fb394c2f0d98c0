# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What cannot work at the start is refused with its cause and its fix .
# The build tree may be closed to other users.
install -m 755 "$BUILD/app/ulnet-perf" /run/ulnet-perf
perf=/run/ulnet-perf
nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)

check "an address without a device" \
	refuses "no RDMA device has the address 192.0.2.9.*rdma link" $perf --listen 192.0.2.9@o2ib
check "port 987 as an ordinary user" \
	refuses "port 987 needs privilege.*--port" "${nobody[@]}" $perf --listen "$SERVER"
for limit in 0 64; do
	check "a memlock limit of $limit KiB" \
		refuses "memlock limit is $limit KiB.*needs [a-z ]*[0-9]+ KiB.*ulimit -l" \
		prlimit --memlock=$((limit * 1024)) "${nobody[@]}" $perf --listen "$SERVER" --port 9870
done
check "nobody listening" refuses "$SERVER" $perf --nid "$CLIENT" --connect "$SERVER" --test put

start perf prlimit --memlock=unlimited "${nobody[@]}" $perf -l 1 -- --listen "$SERVER" --port 9870
check "an ordinary user serves on a high port" verified --port 9870 --size 65536
# shellcheck disable=SC2154
check "a NID that is taken" refuses "owned by process ${pids[perf]}:" $perf --listen "$SERVER"
check "that server stops cleanly" stop perf
