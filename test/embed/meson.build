# SPDX-License-Identifier: BSD-3-Clause
embed_dep = declare_dependency(
  link_with: static_library('embed-round-trip', 'round_trip.c', include_directories: public_includes, dependencies: rig_dep),
  dependencies: rig_dep,
)

embed_sleep = executable(
  'sleep',
  'sleep.c',
  c_args: e2e_sanitized ? ['-DSANITIZED'] : [],
  dependencies: [embed_dep, test_dep],
)
test(
  'embed-sleep',
  embed_sleep,
  env: {'ULNETD': ulnetd.full_path()},
  depends: ulnetd,
  suite: ['e2e', 'threads'],
  kwargs: e2e,
)
test(
  'embed-wait',
  executable('wait', 'wait.c', dependencies: [embed_dep, test_dep]),
  suite: ['e2e', 'threads'],
  kwargs: e2e,
)
executable('bench', 'bench.c', dependencies: [embed_dep, ulnet_dep], build_by_default: false)

# A shared EAL starts slowly under emulation, so the guest gets the static link.
embed_host_dep = declare_dependency(
  link_whole: static_library('embed-host', 'host.c', include_directories: public_includes, dependencies: [dpdk_headers, rig_dep]),
  dependencies: embed_dep,
)
embed_host_static = executable('host-static', dependencies: [embed_host_dep, ulnet_dep])
test(
  'embed-host',
  executable('host', link_with: libulnet_shared, dependencies: [embed_host_dep, dpdk_shared]),
  suite: 'e2e',
  kwargs: e2e,
)

if not e2e_sanitized
  test(
    'embed-install',
    find_program('install.sh'),
    args: [meson.project_build_root(), get_option('prefix')],
    depends: libulnet_shared,
    suite: 'e2e',
    kwargs: e2e + {'timeout': 600},
  )
endif
