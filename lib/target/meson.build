# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'change.c',
  'channel.c',
  'commands.c',
  'core.c',
  'io.c',
  'job.c',
  'manage.c',
  'open.c',
  'ranges.c',
  'report.c',
  'resends.c',
  'run.c',
  'sessions.c',
  'shares.c',
  'state.c',
  'sync.c',
)
