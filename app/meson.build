# SPDX-License-Identifier: BSD-3-Clause
# Programs use the public API only.
subdir('common')
subdir('perf')
subdir('target')
subdir('nbdkit')

common_deps = [ulnet_dep, dependency('jansson'), dependency('libsystemd'), dependency('threads')]
app_dep = declare_dependency(
  link_with: static_library(
    'ulnet-app',
    common_sources,
    dependencies: common_deps,
  ),
  include_directories: include_directories('.'),
  dependencies: common_deps,
)

perf_deps = [app_dep]
ulnet_perf = executable(
  'ulnet-perf',
  perf_sources,
  dependencies: perf_deps,
  install: true,
)

ulnetd = executable('ulnetd', files('ulnetd/main.c'), dependencies: app_dep, install: true)

ulnetctl = executable(
  'ulnetctl',
  files(
    'ulnetctl/call.c',
    'ulnetctl/change.c',
    'ulnetctl/check.c',
    'ulnetctl/check_devices.c',
    'ulnetctl/check_host.c',
    'ulnetctl/check_nets.c',
    'ulnetctl/commands.c',
    'ulnetctl/config.c',
    'ulnetctl/export.c',
    'ulnetctl/help.c',
    'ulnetctl/import.c',
    'ulnetctl/layout.c',
    'ulnetctl/main.c',
    'ulnetctl/metrics.c',
    'ulnetctl/options.c',
    'ulnetctl/output.c',
    'ulnetctl/ping.c',
    'ulnetctl/process.c',
    'ulnetctl/sample.c',
    'ulnetctl/search.c',
    'ulnetctl/show.c',
    'ulnetctl/show_nets.c',
    'ulnetctl/show_peers.c',
    'ulnetctl/show_routes.c',
    'ulnetctl/top.c',
  ),
  dependencies: [app_dep, dependency('yaml-0.1')],
  install: true,
)

install_data(
  'ulnetctl/completion.bash',
  rename: 'ulnetctl',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)

target_deps = [app_dep, volume_wire_dep, dependency('liburing')]
ulnet_target = executable(
  'ulnet-target',
  target_sources,
  dependencies: target_deps,
  install: true,
)

# It stays loaded, as EAL's threads cannot be stopped.
nbdkit_plugin = shared_module(
  'nbdkit-ulnet-plugin',
  nbdkit_sources,
  name_prefix: '',
  c_args: ['-DNBDKIT_API_VERSION=2', '-DULNET_VERSION="@0@"'.format(meson.project_version())],
  link_args: ['-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete'],
  gnu_symbol_visibility: 'hidden',
  dependencies: [ulnet_dep, dependency('nbdkit'), dependency('threads')],
  install: true,
  install_dir: get_option('libdir') / 'nbdkit' / 'plugins',
)

alias_target('programs', libulnet_shared, ulnet_perf, ulnetd, ulnetctl, ulnet_target, nbdkit_plugin)
