# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'allow.c',
  'defer.c',
  'expose.c',
  'header.c',
  'lnet.c',
  'loopback.c',
  'match.c',
  'md.c',
  'nid.c',
  'op.c',
  'peers.c',
  'ping.c',
  'rx.c',
  'sent.c',
  'share.c',
  'status.c',
)
