# SPDX-License-Identifier: BSD-3-Clause
tcp_sources = files(
  'accept.c',
  'address.c',
  'dial.c',
  'lazy.c',
  'link.c',
  'native.c',
  'parcel.c',
  'poll.c',
  'recv.c',
  'route.c',
  'send.c',
  'set.c',
  'shake.c',
  'tick.c',
  'view.c',
  'wire.c',
  'xfer.c',
)
lib_sources += tcp_sources
