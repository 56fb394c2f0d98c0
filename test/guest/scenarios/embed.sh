# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sleeping cores on a verbs device, and a host whose buffers are on hugepages.
export RIG_CLIENT=$CLIENT RIG_SERVER=$SERVER
trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
echo 64 >/proc/sys/vm/nr_hugepages
SLEEP_ROUNDS=100 timeout "$PATIENCE" "$BUILD/test/embed/sleep" no_wake_up_is_lost
HOST_HUGEPAGES=1 timeout "$PATIENCE" "$BUILD/test/embed/host-static"
