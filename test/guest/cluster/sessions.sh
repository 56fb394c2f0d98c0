# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034
# In a guest: playing the sessions of test/lnetctl.

# prepare_sessions DIRECTORY: modprobe gets a tree of Lustre's modules, so that it reads the
# sessions' files as it would a site's.
prepare_sessions() {
	local modules
	modules=/run/modules/lib/modules/$(uname -r)
	# shellcheck source=test/lnetctl/play.sh
	. "$1/play.sh"
	bin=/run/build/app scratch=/run/scratch
	mkdir -p "$modules" $scratch/near && cp -r "$1/files" /run/tests/lustre/tools /run &&
		cp /run/tests/lustre/modules/{libcfs,lnet,ksocklnd}.ko "$modules" &&
		depmod -b /run/modules 2>/dev/null && make_hosts
}

# play_to kernel|ulnet SESSION
play_to() (
	side=$1 after_kernel=1
	export RUNTIME_DIRECTORY=$scratch/near LD_LIBRARY_PATH=/run/tools
	cd /run/files && play "$2"
)
