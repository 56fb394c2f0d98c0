# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'core.c',
  'env.c',
  'exec.c',
  'grace.c',
  'sleep.c',
  'timer.c',
  'user_timer.c',
  'work.c',
)
