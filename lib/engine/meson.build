# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'core.c',
  'counters.c',
  'eal.c',
  'eal_args.c',
  'eal_check.c',
  'eal_log.c',
  'engine.c',
  'launch.c',
  'mgmt.c',
  'ni.c',
  'ni_info.c',
  'ni_remove.c',
)
subdir('commands')
subdir('telemetry')
