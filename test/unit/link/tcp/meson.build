# SPDX-License-Identifier: BSD-3-Clause
tcp_ut = executable(
  'tcp_ut',
  [
    'api_ut.c',
    'cores_ut.c',
    'fault_ut.c',
    'flow_ut.c',
    'handshake_ut.c',
    'idle_ut.c',
    'kernel_ut.c',
    'large_ut.c',
    'lazy_ut.c',
    'liveness_ut.c',
    'nets_ut.c',
    'process_ut.c',
    'raw.c',
    'share_ut.c',
  ],
  c_args: ['-DKERNEL_VECTORS="@0@"'.format(meson.current_source_dir() / 'kernel-vectors.txt')],
  dependencies: test_dep,
)
test('tcp', tcp_ut, protocol: 'tap', suite: 'unit', timeout: 300)

test(
  'tcp-threads',
  executable('tcp_threads', ['threads.c', '../../../e2e/load.c'], dependencies: test_dep),
  protocol: 'tap',
  suite: ['unit', 'threads'],
  is_parallel: false,
  timeout: 180,
)
