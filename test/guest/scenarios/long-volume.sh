# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Every standard tool on a volume. Run only when named: emulated, the tools are slow to start.

MIB=16 LONG=1
# shellcheck source=test/guest/scenarios/volume.sh
. /run/tests/scenarios/volume.sh
check "qemu-img copies it" copies qemu-img convert -n -f raw -O raw
check "fio verifies its random writes" fio --name=verify --ioengine=nbd --uri="$URI" \
	--rw=randwrite --bsrange=512-32k --iodepth=8 --size=8M --verify=crc32c --verify_state_save=0
check "the target stops cleanly" stop target
