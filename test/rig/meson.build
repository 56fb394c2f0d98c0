# SPDX-License-Identifier: BSD-3-Clause
# It links no ulnet of its own, so a program on the shared library can use the files that keep to
# the public API: cases.c, data.c, engine.c and host.c. The simulator's library has sim.c.
rig_dep = declare_dependency(
  link_with: static_library(
    'ulnet-rig',
    files('cases.c', 'data.c', 'engine.c', 'host.c', 'node.c', 'op.c', 'rig.c'),
    include_directories: '..',
    dependencies: [
      dependency('cunit'),
      ulnet_private_dep.partial_dependency(compile_args: true, includes: true),
    ],
  ),
  include_directories: include_directories('..'),
  dependencies: [dependency('cunit'), dependency('threads')],
)
test_dep = declare_dependency(dependencies: [rig_dep, ulnet_private_dep])
