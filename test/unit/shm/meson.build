# SPDX-License-Identifier: BSD-3-Clause
shm_devices = static_library('shm-devices', 'devices.c', dependencies: test_dep)

foreach name : ['control', 'data', 'wake']
  threads = name == 'wake'
  test(
    'shm-' + name,
    executable('shm_' + name + '_ut', name + '_ut.c', link_with: shm_devices, dependencies: test_dep),
    protocol: 'tap',
    suite: threads ? ['unit', 'threads'] : ['unit'],
    is_parallel: not threads,
    timeout: 120,
  )
endforeach
