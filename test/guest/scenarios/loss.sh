# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A lossy wire costs time and no operation. A cut one fails operations in time, and heals.
# Soft-RoCE waits out the acknowledgement timeout for most losses, so that is short here.
start_load ack_timeout=14 retry_count=6
check "traffic flows" flows
lose 5
check "traffic flows with 5% loss" flows 100
check "no operation fails with 5% loss" holds client "failed == 0"
lose 100
check "a cut link fails operations" soon client "failed >= 16"
lose 0
check "the link heals" flows
check "every operation ended once, by its deadline, with the right bytes" stop client server
