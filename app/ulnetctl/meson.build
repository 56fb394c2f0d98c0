# SPDX-License-Identifier: BSD-3-Clause
ulnetctl_sources = files(
  'check.c',
  'check_devices.c',
  'check_host.c',
  'check_nets.c',
  'config.c',
  'layout.c',
  'main.c',
  'output.c',
  'ping.c',
  'process.c',
  'show.c',
)
