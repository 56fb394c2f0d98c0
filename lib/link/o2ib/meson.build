# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'accept.c',
  'cm.c',
  'conn.c',
  'connparams.c',
  'device.c',
  'dial.c',
  'dial_back.c',
  'lazy.c',
  'link.c',
  'liveness.c',
  'post.c',
  'recv.c',
  'send.c',
  'wire.c',
  'xfer.c',
  'xfer_pool.c',
)
