# SPDX-License-Identifier: BSD-3-Clause
nbdkit_sources = files(
  'io_thread.c',
  'log.c',
  'plugin.c',
  'settings.c',
  'startup.c',
)
