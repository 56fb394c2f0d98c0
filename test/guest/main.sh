# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# In the guest: main.sh SECONDS SCENARIO... runs each scenario on a new fabric, within that time.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run LC_ALL=C
exec </dev/null >/dev/ttyS1 2>&1
cd /run || exit
limit=$1
shift

echo "Linux $(uname -r)"
for name; do
	started=$SECONDS
	# In a PID namespace, so that no process outlives its scenario.
	timeout -s KILL "$limit" unshare --pid --fork --kill-child --mount-proc \
		bash -eu -c ". /run/tests/lib.sh; new_fabric; . /run/tests/scenarios/$name.sh" ||
		echo "not ok - $name ran to its end (status $?)"
	echo "$name took $((SECONDS - started)) s"
done
echo "all scenarios ran"
# The host ends the guest.
sleep infinity
