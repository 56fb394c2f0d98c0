# SPDX-License-Identifier: BSD-3-Clause
# Paths are from app/, as the tests' extract_objects() needs them.

# These reach the host only through disk.h and the end of store.h, so the simulator can run them.
target_core_sources = [
  'target/change.c',
  'target/io.c',
  'target/core.c',
  'target/ranges.c',
  'target/resends.c',
  'target/run.c',
  'target/sessions.c',
  'target/sync.c',
]

target_sources = target_core_sources + [
  'target/disk.c',
  'target/identity.c',
  'target/keeper.c',
  'target/locks.c',
  'target/main.c',
  'target/options.c',
  'target/state.c',
  'target/store.c',
  'target/watch.c',
  'target/workers.c',
]
