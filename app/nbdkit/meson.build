# SPDX-License-Identifier: BSD-3-Clause
nbdkit_sources = files(
  'export.c',
  'log.c',
  'plugin.c',
  'queue.c',
  'settings.c',
  'shared_core.c',
  'startup.c',
)
