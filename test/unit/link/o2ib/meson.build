# SPDX-License-Identifier: BSD-3-Clause
o2ib_groups = [
  'accept',
  'checks',
  'codec',
  'cores',
  'credits',
  'device',
  'dial',
  'ending',
  'idle',
  'layout',
  'lazy',
  'peers',
  'pressure',
  'process',
  'shares',
  'shortcut',
  'threads',
  'timers',
  'transfer',
]
o2ib_sources = ['kernel.c', 'packet.c', 'pair.c']
foreach group : o2ib_groups
  o2ib_sources += group + '_ut.c'
endforeach

o2ib_ut = executable(
  'o2ib_ut',
  o2ib_sources,
  c_args: ['-DVECTORS_PATH="@0@"'.format(meson.current_source_dir() / 'vectors.txt')],
  dependencies: sim_dep,
)
foreach group : o2ib_groups
  test('o2ib-' + group, o2ib_ut, args: [group], protocol: 'tap', suite: 'unit', timeout: 180)
endforeach
