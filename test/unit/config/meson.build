# SPDX-License-Identifier: BSD-3-Clause
config_host = static_library('config-host', 'fake_host.c', dependencies: test_dep)
foreach name : ['modprobe', 'yaml', 'address', 'value', 'node', 'source', 'volume', 'apply']
  test(
    'config-' + name,
    executable('config-' + name, name + '_ut.c', link_with: config_host, dependencies: test_dep),
    workdir: meson.project_source_root() / 'config',
    protocol: 'tap',
    suite: 'unit',
    timeout: 120,
  )
endforeach
