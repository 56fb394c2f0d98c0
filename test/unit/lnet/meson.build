# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['lazy', 'match', 'once', 'op', 'parked', 'resend', 'udsp', 'watch']
  program = executable('lnet-' + name, name + '_ut.c', dependencies: sim_dep)
  test('lnet-' + name, program, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach
