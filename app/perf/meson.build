# SPDX-License-Identifier: BSD-3-Clause
perf_sources = files(
  'buffers.c',
  'child.c',
  'client.c',
  'client_lane.c',
  'cpus.c',
  'histogram.c',
  'main.c',
  'options.c',
  'pattern.c',
  'protocol.c',
  'report.c',
  'server.c',
  'server_lane.c',
  'session.c',
  'timed.c',
  'verified.c',
)
