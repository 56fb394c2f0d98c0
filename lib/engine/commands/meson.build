# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'commands.c',
  'nets.c',
  'params.c',
  'peer_list.c',
  'ping.c',
  'routes.c',
  'settings.c',
  'show.c',
  'udsp.c',
)
