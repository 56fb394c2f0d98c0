# SPDX-License-Identifier: BSD-3-Clause
# Programs use the public API only.
app_dep = declare_dependency(
  link_with: static_library(
    'ulnet-app',
    files('common/config.c', 'common/node.c', 'common/program.c', 'common/values.c'),
    dependencies: ulnet_dep,
  ),
  include_directories: include_directories('.'),
  dependencies: [ulnet_dep, dependency('threads')],
)

perf_deps = [app_dep, dependency('jansson')]
ulnet_perf = executable(
  'ulnet-perf',
  files(
    'perf/buffers.c',
    'perf/child.c',
    'perf/client.c',
    'perf/client_lane.c',
    'perf/cpus.c',
    'perf/histogram.c',
    'perf/main.c',
    'perf/options.c',
    'perf/pattern.c',
    'perf/protocol.c',
    'perf/report.c',
    'perf/server.c',
    'perf/server_lane.c',
    'perf/session.c',
    'perf/timed.c',
    'perf/verified.c',
  ),
  dependencies: perf_deps,
  install: true,
)

ulnetd = executable('ulnetd', files('ulnetd/main.c', 'ulnetd/options.c'), dependencies: app_dep, install: true)

ulnetctl = executable(
  'ulnetctl',
  files(
    'ulnetctl/check.c',
    'ulnetctl/check_host.c',
    'ulnetctl/check_nets.c',
    'ulnetctl/config.c',
    'ulnetctl/layout.c',
    'ulnetctl/main.c',
    'ulnetctl/output.c',
    'ulnetctl/ping.c',
    'ulnetctl/process.c',
    'ulnetctl/show.c',
  ),
  dependencies: [app_dep, dependency('jansson'), dependency('yaml-0.1')],
  install: true,
)
