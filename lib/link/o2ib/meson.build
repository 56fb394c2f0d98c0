# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'accept.c',
  'conn.c',
  'cq.c',
  'device.c',
  'dial.c',
  'greeting.c',
  'lazy.c',
  'life.c',
  'link.c',
  'post.c',
  'recv.c',
  'send.c',
  'sleep.c',
  'watch.c',
  'wire.c',
  'xfer.c',
)
