# SPDX-License-Identifier: BSD-3-Clause
peers_rig = declare_dependency(
  link_with: static_library('peers-rig', 'rails.c', 'scripted.c', dependencies: sim_dep),
  link_args: ['-Wl,--wrap=ul_ping_write', '-Wl,--undefined=__wrap_ul_ping_write'],
  dependencies: sim_dep,
)

foreach name : ['change', 'counters', 'discovery', 'manage', 'path', 'proof', 'shipped', 'threads', 'volume']
  program = executable(
    'peers-' + name,
    name + '_ut.c',
    link_with: routing_site,
    dependencies: [peers_rig, name == 'volume' ? volume_cluster : []],
  )
  suite = name == 'threads' ? ['unit', 'threads'] : 'unit'
  test('peers-' + name, program, protocol: 'tap', suite: suite, timeout: 120)
endforeach
