# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'events.c',
  'health.c',
  'list.c',
  'listing.c',
  'load.c',
  'manage.c',
  'pairs.c',
  'presence.c',
  'probe.c',
  'push.c',
  'table.c',
  'tend.c',
)
