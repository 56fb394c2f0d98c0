# SPDX-License-Identifier: BSD-3-Clause
selftest_console = static_library('selftest-console', 'console.c', dependencies: sim_dep)

foreach name : ['client', 'server', 'threads']
  test(
    'selftest-' + name,
    executable('selftest_' + name + '_ut', name + '_ut.c', link_with: selftest_console, dependencies: sim_dep),
    protocol: 'tap',
    suite: name == 'threads' ? ['unit', 'threads'] : ['unit'],
    is_parallel: name != 'threads',
    timeout: 120,
  )
endforeach
