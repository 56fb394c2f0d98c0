# SPDX-License-Identifier: BSD-3-Clause
test_dep = declare_dependency(
  link_with: static_library('ulnet-test', 'cases.c', dependencies: dependency('cunit')),
  include_directories: include_directories('..'),
  dependencies: [dependency('cunit'), ulnet_private_dep],
)
