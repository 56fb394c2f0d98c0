# SPDX-License-Identifier: BSD-3-Clause
alias_target(
  'bench-tools',
  executable('floors', 'floors.c', dependencies: [ulnet_dep, dependency('threads')]),
  executable('instructions', 'instructions.c', dependencies: ulnet_dep),
  executable('idle-peers', 'idle_peers.c', dependencies: ulnet_dep),
  executable('slow-registration', 'slow_registration.c', dependencies: ulnet_private_dep),
  executable('volume-reads', 'volume_reads.c', dependencies: ulnet_dep),
)
