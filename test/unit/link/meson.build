# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['inet6', 'ipv6', 'nid', 'peers', 'status']
  program = executable(
    'link-' + name,
    name + '_ut.c',
    c_args: ['-DFAULTS_PATH="@0@"'.format(meson.project_source_root() / 'doc' / 'faults.md')],
    dependencies: sim_dep,
  )
  test('link-' + name, program, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach
subdir('o2ib')
subdir('tcp')
