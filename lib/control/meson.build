# SPDX-License-Identifier: BSD-3-Clause
# The fuzzer builds these a second time.
rpc_sources = files('json.c', 'params.c', 'rpc.c', 'table.c')
lib_sources += rpc_sources + files('directory.c', 'socket.c')
