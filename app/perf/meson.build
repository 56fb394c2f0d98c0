# SPDX-License-Identifier: BSD-3-Clause
# Paths are from app/, as the tests' extract_objects() needs them.
perf_sources = [
  'perf/buffers.c',
  'perf/calls.c',
  'perf/child.c',
  'perf/client.c',
  'perf/client_flow.c',
  'perf/cpus.c',
  'perf/histogram.c',
  'perf/main.c',
  'perf/options.c',
  'perf/pattern.c',
  'perf/protocol.c',
  'perf/record.c',
  'perf/report.c',
  'perf/rows.c',
  'perf/server.c',
  'perf/server_flow.c',
  'perf/services.c',
  'perf/slots.c',
  'perf/table.c',
  'perf/timed.c',
]
