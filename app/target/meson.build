# SPDX-License-Identifier: BSD-3-Clause
# Paths are from app/, as the tests' extract_objects() needs them.
target_sources = [
  'target/disk.c',
  'target/io.c',
  'target/lane.c',
  'target/main.c',
  'target/options.c',
  'target/sessions.c',
  'target/store.c',
]
