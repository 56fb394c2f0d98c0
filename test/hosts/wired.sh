# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# For the scripts that run between the network namespaces of two-hosts. This starts the script again
# in private namespaces. ulnetctl runs on the client.
PATH=$PATH:/usr/sbin:/sbin
here=$(dirname "$(realpath "$0")")
if [[ -z ${IN_NAMESPACE:-} ]]; then
	if ! unshare -rnm true 2>/dev/null; then
		echo "1..0 # SKIP no user namespaces"
		exit 0
	fi
	IN_NAMESPACE=1 exec unshare -rnm "$0" "$@"
fi
# shellcheck source=test/e2e/ctl_lib.sh
source "$here/../e2e/ctl_lib.sh"

mount -t tmpfs run /run || exit
ulnetctl=(ip netns exec client "${ulnetctl[@]}")

# wired LAYOUT COMMAND...
wired() {
	"$here/../volume/two-hosts" "$1" && eventually all_have_carriers && "${@:2}"
}

all_have_carriers() {
	[[ $({ ip -n client -br link && ip -n target -br link; } | grep -c '^eth.* UP ') == 4 ]]
}
