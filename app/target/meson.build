# SPDX-License-Identifier: BSD-3-Clause
# Paths are from app/, as the tests' extract_objects() needs them.
target_file_sources = [
  'target/disk.c',
  'target/files.c',
  'target/identity.c',
  'target/keeper.c',
  'target/locks.c',
  'target/open.c',
  'target/ops.c',
  'target/state.c',
  'target/watch.c',
  'target/workers.c',
]

target_sources = target_file_sources + [
  'target/batch.c',
  'target/main.c',
  'target/options.c',
  'target/reload.c',
  'target/volumes.c',
]
