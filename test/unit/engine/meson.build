# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['change', 'net', 'rails', 'threads']
  program = executable('engine-' + name, name + '_ut.c', dependencies: sim_dep)
  test('engine-' + name, program, protocol: 'tap', suite: 'unit')
endforeach
