# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# nbdcopy on a volume, through nbdkit and ulnet-target. long-volume.sh adds the slower tools.

readonly MIB=${MIB:-1} URI='nbd+unix:///?socket=/run/nbd.sock'

# copies COMMAND...: new data goes in, and comes out the same.
copies() {
	head -c "${MIB}M" /dev/urandom >source.img &&
		"$@" source.img "$URI" && cmp source.img volume.img &&
		"$@" "$URI" copy.img && cmp source.img copy.img
}

start_nbdkit() {
	nbdkit -U /run/nbd.sock -P nbdkit.pid "$BUILD/app/nbdkit-ulnet-plugin.so" \
		"nid=$CLIENT" "target=$SERVER" volume=v && await test -s nbdkit.pid
}

truncate -s "${MIB}M" volume.img copy.img
start target "$BUILD/app/ulnet-target" --nid "$SERVER" --allow "$CLIENT" --volume v=volume.img,pi
check "nbdkit opens the volume" start_nbdkit
check "nbdcopy copies it" copies nbdcopy
[[ -v LONG ]] || check "the target stops cleanly" stop target
