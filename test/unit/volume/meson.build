# SPDX-License-Identifier: BSD-3-Clause
# The client and the target's cores, with sim_target.c in place of the host.
volume_cluster = declare_dependency(
  link_with: static_library(
    'volume-cluster',
    'cluster.c',
    'sim_target.c',
    objects: ulnet_target.extract_objects(target_core_sources),
    dependencies: [sim_dep, target_deps],
  ),
  link_args: ['-Wl,--wrap=ulnet_buf_get', '-Wl,--wrap=ulnet_buf_put'],
  dependencies: [sim_dep, target_deps],
)

foreach name : ['durability', 'io', 'session', 'sharing']
  test(
    'volume-' + name,
    executable('volume_' + name + '_ut', name + '_ut.c', dependencies: volume_cluster),
    protocol: 'tap',
    suite: 'unit',
    timeout: 120,
  )
endforeach

volume_disk_ut = executable(
  'volume_disk_ut',
  'disk_ut.c',
  objects: ulnet_target.extract_objects('target/disk.c', 'target/sessions.c', 'target/workers.c'),
  dependencies: [test_dep, target_deps],
)
test('volume-disk', volume_disk_ut, protocol: 'tap', suite: ['unit', 'threads'], timeout: 120)
