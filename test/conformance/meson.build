# SPDX-License-Identifier: BSD-3-Clause
devices_dep = declare_dependency(
  link_with: static_library('ulnet-devices', 'devices.c', dependencies: test_dep),
  dependencies: test_dep,
)
# For a program that plugs in a driver of its own: see fixture.h.
conformance_dep = declare_dependency(
  link_whole: static_library(
    'ulnet-conformance',
    files('connections.c', 'integrity.c', 'keys.c', 'messages.c', 'receives.c', 'writes.c'),
    dependencies: test_dep,
  ),
  dependencies: devices_dep,
)

conformance = executable('conformance', 'main.c', dependencies: conformance_dep)
test('conformance-shm', conformance, protocol: 'tap', suite: 'unit', timeout: 120)
test('conformance-shm-far', conformance, args: '--far', protocol: 'tap', suite: 'unit', timeout: 120)
