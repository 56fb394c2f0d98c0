# SPDX-License-Identifier: BSD-3-Clause
subdir('util')
subdir('engine')
subdir('mem')
subdir('lnet')
subdir('o2ib')
subdir('tcp')
subdir('selftest')
subdir('telemetry')
subdir('config')

# Only the DPDK libraries in use, and statically: a shared EAL loads every device plugin.
dpdk_headers = dependency('libdpdk', include_type: 'system').partial_dependency(compile_args: true, includes: true)
lib_deps = [
  declare_dependency(dependencies: dpdk_headers, compile_args: ['-DRTE_USE_C11_MEM_MODEL']),
  cc.find_library('rte_ring', static: true),
  cc.find_library('rte_eal', static: true),
  cc.find_library('rte_telemetry', static: true),
  cc.find_library('rte_kvargs', static: true),
  dependency('libbsd'),
  dependency('libibverbs'),
  dependency('librdmacm'),
  dependency('libisal'),
  dependency('numa'),
  dependency('threads'),
  dependency('yaml-0.1'),
]

libulnet = static_library(
  'ulnet',
  lib_sources,
  c_args: ['-DULNET_VERSION="@0@"'.format(meson.project_version())],
  include_directories: private_includes,
  dependencies: lib_deps,
)

ulnet_dep = declare_dependency(link_with: libulnet, include_directories: public_includes)
# For tests that look inside.
ulnet_private_dep = declare_dependency(link_with: libulnet, include_directories: private_includes, dependencies: lib_deps)
