# SPDX-License-Identifier: BSD-3-Clause
shm_rig = static_library('shm-rig', 'rig.c', dependencies: test_dep)

foreach name : ['data']
  test(
    'shm-' + name,
    executable('shm_' + name + '_ut', name + '_ut.c', link_with: shm_rig, dependencies: test_dep),
    protocol: 'tap',
    suite: 'unit',
  )
endforeach
