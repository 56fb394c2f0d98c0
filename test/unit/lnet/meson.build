# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['failover', 'lazy', 'match', 'once', 'op', 'parked', 'resend', 'udsp', 'watch']
  rig = name in ['failover', 'resend'] ? ['failover.c'] : []
  program = executable('lnet-' + name, name + '_ut.c', rig, dependencies: sim_dep)
  test('lnet-' + name, program, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach
