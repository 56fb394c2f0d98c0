# SPDX-License-Identifier: BSD-3-Clause
test('hosts-log', executable('log', 'log.c', dependencies: test_dep), protocol: 'tap', suite: ['unit', 'threads'], timeout: 120)

hosts_deny = executable('deny', 'deny.c', override_options: ['b_sanitize=none'])
hosts_programs = [
  ulnet_perf,
  ulnetctl,
  ulnetd,
  ulnet_target,
  executable('host', 'host.c', dependencies: ulnet_dep),
  hosts_deny,
  example_target,
  example_client,
]
foreach name : ['confined', 'inherited', 'links', 'one-net', 'router', 'users']
  test(
    'hosts-' + name,
    find_program(name + '.sh'),
    args: hosts_programs,
    env: e2e_sanitized ? {'SANITIZED': '1'} : {},
    protocol: 'tap',
    suite: ['e2e', 'dpdk'],
    timeout: 180,
  )
endforeach
