# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'fork.c',
  'inet.c',
  'inet6.c',
  'log.c',
  'log_queue.c',
  'netdev.c',
  'netlink.c',
  'os.c',
  'ranges.c',
  'sized.c',
  'subnet.c',
)
