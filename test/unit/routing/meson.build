# SPDX-License-Identifier: BSD-3-Clause
routing_site = static_library('routing-site', 'site.c', dependencies: sim_dep)

foreach name, sources : {
  'forward': [],
  'ipv6': [],
  'rails': [],
  'route': [],
  'safety': [],
  'shipped': [],
  'stall': [],
  'request': ['../request/held_service.c'],
  'selftest': ['../selftest/console.c'],
  'volume': [],
}
  program = executable(
    'routing-' + name,
    name + '_ut.c',
    sources,
    link_with: routing_site,
    dependencies: name == 'volume' ? volume_cluster : sim_dep,
  )
  test('routing-' + name, program, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach
