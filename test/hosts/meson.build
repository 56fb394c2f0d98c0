# SPDX-License-Identifier: BSD-3-Clause
hosts_deny = executable('deny', 'deny.c')
hosts_host = executable('host', 'host.c', dependencies: ulnet_dep)
