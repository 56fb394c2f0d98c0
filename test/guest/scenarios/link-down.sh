# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A node starts with its link down. The link comes up, goes down under load, and returns.
# Soft-RoCE destroys a QP only once its packets have stopped waiting for ARP, by default after 3 s,
# and final events wait for that. This is the setting that doc/verbs.md gives.
echo 100 >/proc/sys/net/ipv4/neigh/client/retrans_time_ms

unplug client
start_load dev_failover=1
check "the net starts down" now client "up == 0"
check "operations fail meanwhile" soon client "failed > 0 && good == 0"
ip link set client-port up
check "the net comes up with its link" soon client "up == 1"
check "traffic flows" flows
unplug client
check "the net goes down with its link" soon client "up == 0"
holds client 1
# shellcheck disable=SC2154
check "operations fail again" soon client "failed > $failed"
ip link set client-port up
check "the net is up again" soon client "up == 1"
check "traffic resumes" flows
check "every operation ended once, by its deadline, with the right bytes" stop client server
