# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# In every guest of cluster.sh: carries out the host's commands from the second serial port.
export PATH=/run/tools:/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run LC_ALL=C TERM=dumb
exec </dev/ttyS1 >/dev/ttyS1 2>&1
stty raw -echo
cd /run || exit
set -o pipefail

for file in /run/tests/*.sh; do
	# shellcheck source=/dev/null
	[[ $file == */main.sh ]] || . "$file"
done
ip link set lo up
echo "status=$?"
while read -r command; do
	eval "$command" </dev/null
	echo "status=$?"
done
