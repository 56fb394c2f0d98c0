# SPDX-License-Identifier: BSD-3-Clause
shm_rig = static_library('shm-rig', 'devices.c', dependencies: test_dep)

foreach name : ['control', 'data', 'wake']
  threads = name == 'wake'
  test(
    'shm-' + name,
    executable('shm_' + name + '_ut', name + '_ut.c', link_with: shm_rig, dependencies: test_dep),
    protocol: 'tap',
    suite: threads ? ['unit', 'threads'] : ['unit'],
    is_parallel: not threads,
    timeout: 120,
  )
endforeach
