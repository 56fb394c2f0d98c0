# SPDX-License-Identifier: BSD-3-Clause
embed_rig = static_library('embed-rig', 'rig.c', include_directories: [public_includes, '..'], dependencies: dependency('cunit'))

embed_sleep = executable('sleep', 'sleep.c', link_with: embed_rig, dependencies: test_dep)
test(
  'embed-sleep',
  embed_sleep,
  env: {'ULNETD': ulnetd.full_path()},
  depends: ulnetd,
  suite: ['e2e', 'threads'],
  kwargs: e2e,
)
