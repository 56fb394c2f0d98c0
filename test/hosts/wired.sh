# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# For the scripts that run between the network namespaces of two-hosts. This starts the script again
# in private namespaces. ulnetctl runs on the client.
here=$(dirname "$(realpath "$0")")
# shellcheck source=test/hosts/private.sh
source "$here/../hosts/private.sh"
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
