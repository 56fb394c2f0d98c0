# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['discovery']
  program = executable('peers-' + name, name + '_ut.c', 'rails.c', dependencies: sim_dep)
  test('peers-' + name, program, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach
