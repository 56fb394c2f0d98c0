# SPDX-License-Identifier: BSD-3-Clause
config_rig = static_library('config-rig', 'fake_host.c', dependencies: test_dep)
foreach name : ['modprobe', 'yaml', 'source']
  test(
    'config-' + name,
    executable('config-' + name, name + '_ut.c', link_with: config_rig, dependencies: test_dep),
    workdir: meson.project_source_root() / 'config',
    protocol: 'tap',
    suite: 'unit',
    timeout: 120,
  )
endforeach
