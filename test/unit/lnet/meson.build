# SPDX-License-Identifier: BSD-3-Clause
pair_lib = static_library('lnet-pair', 'pair.c', dependencies: sim_dep)
foreach name : ['lazy', 'match', 'op']
  program = executable('lnet-' + name, name + '_ut.c', link_with: pair_lib, dependencies: sim_dep)
  test('lnet-' + name, program, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach
