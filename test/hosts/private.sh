# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Start the sourcing script again in user, network and mount namespaces of its own, or skip it.
PATH=$PATH:/usr/sbin:/sbin
if [[ -z ${IN_NAMESPACE:-} ]]; then
	if ! unshare -rnm true 2>/dev/null; then
		echo "1..0 # SKIP no user namespaces"
		exit 0
	fi
	IN_NAMESPACE=1 exec unshare -rnm "$0" "$@"
fi
