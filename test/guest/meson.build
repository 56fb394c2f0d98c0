# SPDX-License-Identifier: BSD-3-Clause
guest_programs = [
  conformance,
  embed_host_static,
  embed_sleep,
  mem_dpdk_ut,
  ulnet_perf,
  ulnet_target,
  ulnetctl,
  nbdkit_plugin,
  executable('load', 'load.c', dependencies: ulnet_dep),
  executable('placement', 'placement.c', dependencies: test_dep),
]

guest = {'depends': guest_programs, 'protocol': 'tap', 'is_parallel': false, 'timeout': 1200}
# These hold ulnet to deadlines, so they need a host that is not busy.
guest_faults = ['failover', 'link-down', 'loss', 'removal']

test(
  'guest',
  find_program('run'),
  args: meson.project_build_root(),
  env: {'GUEST_WITHOUT': '|'.join(guest_faults)},
  suite: 'guest',
  kwargs: guest,
)
test('guest-faults', find_program('run'), args: [meson.project_build_root(), guest_faults], suite: 'guest-faults', kwargs: guest)

# Skipped unless LUSTRE_TREE is set.
lustre_probe = executable('lustre-probe', 'lustre_probe.c', include_directories: private_includes, dependencies: app_dep)
foreach name : ['lustre', 'lustre-ipv6', 'lustre-rails', 'lustre-router']
  test(
    name,
    find_program(name),
    args: meson.project_build_root(),
    depends: [ulnetd, ulnetctl, ulnet_target, nbdkit_plugin, lustre_probe],
    protocol: 'tap',
    suite: 'guest',
    is_parallel: false,
    timeout: 7200,
  )
endforeach
