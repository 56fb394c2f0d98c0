# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'blame.c',
  'defer.c',
  'expose.c',
  'latency.c',
  'lnet.c',
  'match.c',
  'md.c',
  'once.c',
  'op.c',
  'parked.c',
  'path.c',
  'ping.c',
  'resend.c',
  'rx.c',
  'sent.c',
  'settings.c',
  'udsp.c',
)
subdir('peers')
subdir('routing')
