# SPDX-License-Identifier: BSD-3-Clause
nbdkit_sources = files(
  'plugin.c',
  'pump.c',
  'settings.c',
)
