# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'admit.c',
  'allow.c',
  'channel.c',
  'dial.c',
  'follow.c',
  'header.c',
  'monitor.c',
  'ni.c',
  'nid.c',
  'nid_list.c',
  'nid_wire.c',
  'pattern.c',
  'peer_ni.c',
  'share.c',
  'status.c',
  'tunables.c',
)
subdir('lo')
subdir('o2ib')
subdir('tcp')
