# SPDX-License-Identifier: BSD-3-Clause
# For a program that plugs in a driver of its own: see fixture.h.
conformance_dep = declare_dependency(
  link_with: static_library(
    'ulnet-conformance',
    files('connections.c', 'integrity.c', 'keys.c', 'messages.c', 'devices.c', 'suite.c', 'writes.c'),
    dependencies: test_dep,
  ),
  dependencies: test_dep,
)

conformance = executable('conformance', 'main.c', dependencies: conformance_dep)
test('conformance-shm', conformance, protocol: 'tap', suite: 'unit', timeout: 120)
