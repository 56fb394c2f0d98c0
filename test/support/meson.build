# SPDX-License-Identifier: BSD-3-Clause
libtest = static_library('ulnet-test', 'cases.c', dependencies: dependency('cunit'))
test_dep = declare_dependency(
  link_with: libtest,
  include_directories: include_directories('..'),
  dependencies: [dependency('cunit'), ulnet_private_dep],
)
