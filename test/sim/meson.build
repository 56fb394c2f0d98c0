# SPDX-License-Identifier: BSD-3-Clause
libsim = static_library(
  'ulnet-sim',
  files('cm.c', 'cq.c', 'device.c', 'heap.c', 'keys.c', 'node.c', 'post.c', 'raw.c', 'report.c', 'wire.c', 'world.c'),
  dependencies: test_dep,
)
sim_dep = declare_dependency(link_with: libsim, dependencies: test_dep)
