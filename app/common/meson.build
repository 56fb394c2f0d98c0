# SPDX-License-Identifier: BSD-3-Clause
common_sources = files(
  'config.c',
  'eal.c',
  'node.c',
  'program.c',
  'reload.c',
  'server.c',
  'values.c',
  'volume.c',
)
