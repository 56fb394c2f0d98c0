# SPDX-License-Identifier: BSD-3-Clause
command_sources = files(
  'commands.c',
  'nets.c',
  'params.c',
  'peer_list.c',
  'peers.c',
  'ping.c',
  'routes.c',
  'settings.c',
  'show.c',
  'udsp.c',
)
lib_sources += command_sources
