# SPDX-License-Identifier: BSD-3-Clause
nbdkit_sources = files(
  'log.c',
  'plugin.c',
  'pump.c',
  'settings.c',
  'startup.c',
)
