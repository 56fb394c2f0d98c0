# SPDX-License-Identifier: BSD-3-Clause
subdir('util')
subdir('runtime')
subdir('mem')
subdir('link')
subdir('lnet')
subdir('engine')
subdir('request')
subdir('volume')
subdir('selftest')
subdir('config')
subdir('control')
subdir('target')

dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
dpdk_headers = declare_dependency(
  dependencies: dpdk.partial_dependency(compile_args: true, includes: true),
  compile_args: ['-DRTE_USE_C11_MEM_MODEL'],
)
dpdk_libdir = dpdk.get_variable(pkgconfig: 'libdir')
lib_system_deps += [
  dependency('jansson'),
  dependency('libbsd'),
  dependency('libibverbs'),
  dependency('libmnl'),
  dependency('librdmacm'),
  dependency('libisal'),
  dependency('numa'),
  dependency('threads'),
  dependency('yaml-0.1'),
]

# A process has one EAL, so the archive holds none, and what is installed uses the host's. Our own
# programs take DPDK's archives instead: a shared EAL loads every device plugin as it starts.
dpdk_shared = []
dpdk_static = []
dpdk_link_args = ['-L' + dpdk_libdir]
dpdk_libraries = ['rte_ring', 'rte_eal', 'rte_telemetry', 'rte_kvargs']
foreach name, since : {'rte_argparse': '25.11', 'rte_log': '23.11'}
  if dpdk.version().version_compare('>=' + since)
    dpdk_libraries += name
  endif
endforeach
foreach name : dpdk_libraries
  dpdk_shared += cc.find_library(name, dirs: dpdk_libdir)
  dpdk_link_args += '-l' + name
  if with_programs
    dpdk_static += cc.find_library(name, dirs: dpdk_libdir, static: true)
  endif
endforeach

# Compiled once for both libraries. Without interposition, -fPIC inlines and calls as -fPIE does.
libulnet = static_library(
  'ulnet',
  lib_sources,
  c_args: ['-DULNET_VERSION="@0@"'.format(meson.project_version()), '-fno-semantic-interposition'],
  include_directories: private_includes,
  dependencies: [dpdk_headers, lib_system_deps],
  pic: true,
  install: true,
)

# It is never unloaded: EAL cannot be stopped, and keeps pointers to ulnet's callbacks.
libulnet_shared = shared_library(
  'ulnet',
  objects: libulnet.extract_all_objects(recursive: false),
  dependencies: [dpdk_shared, lib_system_deps],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'ulnet.map',
    '-Wl,-Bsymbolic-functions',
    '-Wl,-z,nodelete',
  ],
  link_depends: 'ulnet.map',
  version: meson.project_version(),
  soversion: '0',
  install: true,
)

install_subdir('include/ulnet', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'ulnet',
  description: 'Polled-mode RDMA engine that speaks LNet',
  libraries: ['-L${libdir}', '-lulnet'],
  libraries_private: [dpdk_link_args, lib_system_deps],
)

# What dependency('ulnet') gives a parent project.
ulnet_host_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? libulnet : libulnet_shared,
  include_directories: public_includes,
  dependencies: get_option('default_library') == 'static' ? dpdk_shared : [],
)
meson.override_dependency('ulnet', ulnet_host_dep)

ulnet_dep = declare_dependency(link_with: libulnet, include_directories: public_includes, dependencies: dpdk_static)
# For tests that look inside.
lib_deps = [dpdk_headers, dpdk_static, lib_system_deps]
ulnet_private_dep = declare_dependency(link_with: libulnet, include_directories: private_includes, dependencies: lib_deps)
