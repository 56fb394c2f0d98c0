# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# An address moves to another device under load: first the dialler's, then the listener's.
# move IP FROM TO. Flushing the neighbours stands for the announcement of a failover tool.
move() {
	ip -batch - <<-END
		address delete $1/24 dev $2
		address add $1/24 dev $3
		neighbour flush all
	END
}

# follows NAME IP FROM TO
follows() {
	move "$2" "$3" "$4"
	await grep -q "rxe-$4" "$1.status" && flows && holds "$1" "up == 1 && failovers == 1"
}

for who in client server; do
	[[ $who == client ]] && address=$CLIENT_IP || address=$SERVER_IP
	start_load dev_failover=1
	check "traffic flows" flows
	check "the $who follows its address" follows "$who" "$address" "$who" spare
	check "traffic resumed within 5 s" now client "outage_ms < 5000"
	cat client.status
	check "every operation ended once, by its deadline, with the right bytes" stop client server
	new_fabric
done

# The first ARP requests are lost, so that the dial has to ask for the address again.
lose 100
start_load transaction_timeout=30
sleep 0.5
lose 0
check "a dial outlasts lost ARP requests" flows
check "and fails no operation" now client "failed == 0"
check "both stop cleanly" stop client server
