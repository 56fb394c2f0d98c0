# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# DPDK's memory events and ulnet's heap, on hugepages.
trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
echo 128 >/proc/sys/vm/nr_hugepages
timeout "$PATIENCE" "$BUILD/test/unit/mem/dpdk_ut"
