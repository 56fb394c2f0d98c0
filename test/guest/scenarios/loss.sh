# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Packet loss delays operations but fails none. A cut link fails them by their deadlines, then recovers.
# Soft-RoCE waits out the acknowledgement timeout for most losses, so that is short here.
start_load ack_timeout=14 retry_count=6 transaction_timeout=30
check "traffic flows" flows
lose 5
check "traffic flows with 5% loss" flows 60
check "the wire did lose packets" grep -q "dropped [1-9]" <(tc -s qdisc show dev server-port)
check "no operation fails with 5% loss" now client "failed == 0"
lose 0
check "every operation had the right bytes" stop client server

# The device would wait for half a minute, so it is the deadlines that end these.
start_load ack_timeout=20
check "traffic flows" flows
lose 100
check "a cut link fails operations" soon client "failed >= 16"
lose 0
check "the link heals" flows
check "every operation ended once, by its deadline, with the right bytes" stop client server
