# SPDX-License-Identifier: BSD-3-Clause
# The client and the volume server, with sim_target.c as the back end.
volume_cluster = declare_dependency(
  link_with: static_library('volume-cluster', 'cluster.c', 'sim_target.c', dependencies: sim_dep),
  link_args: ['-Wl,--wrap=ulnet_buf_get', '-Wl,--wrap=ulnet_buf_put'],
  dependencies: sim_dep,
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
