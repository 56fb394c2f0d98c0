# SPDX-License-Identifier: BSD-3-Clause
# The client and the volume server, with sim_target.c as the back end.
volume_cluster = declare_dependency(
  link_with: static_library('volume-cluster', 'cluster.c', 'sim_target.c', dependencies: sim_dep),
  link_args: ['-Wl,--wrap=ulnet_buf_get', '-Wl,--wrap=ulnet_buf_put'],
  dependencies: sim_dep,
)

foreach name : ['durability', 'io', 'manage', 'session', 'sharing']
  test(
    'volume-' + name,
    executable('volume_' + name + '_ut', name + '_ut.c', dependencies: volume_cluster),
    protocol: 'tap',
    suite: 'unit',
    timeout: 120,
  )
endforeach

test(
  'volume-isolation',
  executable('volume_isolation', '../../sim/services/isolation.c', dependencies: volume_cluster),
  protocol: 'tap',
  suite: 'unit',
  timeout: 120,
)

volume_workers_ut = executable(
  'volume_workers_ut',
  'workers_ut.c',
  objects: ulnet_target.extract_objects('target/workers.c'),
  dependencies: [test_dep, target_deps],
)
test('volume-workers', volume_workers_ut, protocol: 'tap', suite: ['unit', 'threads'], timeout: 120)
