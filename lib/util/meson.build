# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'log.c',
  'ranges.c',
  'sized.c',
)
