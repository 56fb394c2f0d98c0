# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A device is removed under load, and comes back.
start_load dev_failover=1
check "traffic flows" flows
for who in server client; do
	# The removal returns once the last user has closed the device.
	check "the $who lets go of a removed device" timeout "$PATIENCE" rdma link delete "rxe-$who"
	check "its net is down" soon "$who" "up == 0"
	holds client 1
	# shellcheck disable=SC2154
	check "operations fail meanwhile" soon client "failed > $failed"
	add_device "$who"
	check "its net is up again with the device" soon "$who" "up == 1"
	check "traffic resumes" flows
done
check "every operation ended once, by its deadline, with the right bytes" stop client server
