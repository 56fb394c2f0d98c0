# SPDX-License-Identifier: BSD-3-Clause
mem_fixtures = static_library('mem-fixtures', 'mock_device.c', 'transfer.c', 'mock.c', dependencies: test_dep)

# On a stepped engine with a mock device.
foreach name : ['buf', 'key', 'map', 'pool', 'random', 'region']
  test(
    'mem-' + name,
    executable(name + '_ut', name + '_ut.c', link_with: mem_fixtures, dependencies: test_dep),
    protocol: 'tap',
    suite: 'unit',
  )
endforeach

test('mem-limit', executable('limit_ut', 'limit_ut.c', dependencies: sim_dep), protocol: 'tap', suite: 'unit', timeout: 120)

# On real engines.
mem_dpdk_ut = executable(
  'dpdk_ut',
  'dpdk_ut.c',
  link_with: mem_fixtures,
  link_args: '-Wl,--wrap=rte_mem_event_callback_register',
  dependencies: test_dep,
)
foreach name, program : {
  'dpdk': mem_dpdk_ut,
  'shm': executable('shm_ut', 'shm_ut.c', link_with: mem_fixtures, dependencies: test_dep),
  'size': executable('size_ut', 'size_ut.c', link_with: mem_fixtures, dependencies: test_dep),
}
  test(
    'mem-' + name,
    program,
    protocol: 'tap',
    suite: name == 'size' ? ['unit'] : ['unit', 'threads'],
    is_parallel: false,
    timeout: 120,
  )
endforeach
