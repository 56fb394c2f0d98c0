# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'buffers.c',
  'choose.c',
  'forward.c',
  'gateway.c',
  'processes.c',
  'proxy.c',
  'receive.c',
  'router.c',
  'routes.c',
  'state.c',
  'table.c',
  'watch.c',
)
