# SPDX-License-Identifier: BSD-3-Clause
guest_programs = [
  conformance,
  ulnet_perf,
  executable('load', 'load.c', dependencies: ulnet_dep),
  executable('placement', 'placement.c', dependencies: test_dep),
]

test(
  'guest',
  find_program('run'),
  args: meson.project_build_root(),
  depends: guest_programs,
  protocol: 'tap',
  suite: 'guest',
  is_parallel: false,
  timeout: 1200,
)
