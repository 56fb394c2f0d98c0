# SPDX-License-Identifier: BSD-3-Clause
target_sources = files(
  'disk.c',
  'io.c',
  'lane.c',
  'main.c',
  'options.c',
  'sessions.c',
  'store.c',
)
