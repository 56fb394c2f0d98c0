# SPDX-License-Identifier: BSD-3-Clause
pair_lib = static_library('lnet-pair', 'pair.c', dependencies: sim_dep)
foreach name : ['lazy', 'match', 'nid', 'op', 'peers', 'status']
  program = executable(
    'lnet-' + name,
    name + '_ut.c',
    c_args: ['-DFAULTS_PATH="@0@"'.format(meson.project_source_root() / 'doc' / 'faults.md')],
    link_with: pair_lib,
    dependencies: sim_dep,
  )
  test('lnet-' + name, program, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach
