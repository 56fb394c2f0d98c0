# SPDX-License-Identifier: BSD-3-Clause
libsim = static_library(
  'ulnet-sim',
  files(
    '../rig/sim.c',
    'cm.c',
    'cq.c',
    'device.c',
    'heap.c',
    'history.c',
    'keys.c',
    'node.c',
    'post.c',
    'rails.c',
    'raw.c',
    'report.c',
    'socket.c',
    'stream.c',
    'wire.c',
    'world.c',
  ),
  dependencies: test_dep,
)
sim_dep = declare_dependency(link_with: libsim, dependencies: test_dep)

subdir('services')
ulnet_sim = executable(
  'ulnet-sim',
  files(
    'random/area.c',
    'random/backlog.c',
    'random/buffer.c',
    'random/conns.c',
    'random/credits.c',
    'random/delivery.c',
    'random/faults.c',
    'random/host.c',
    'random/isolation.c',
    'random/lazy.c',
    'random/main.c',
    'random/names.c',
    'random/op.c',
    'random/peers.c',
    'random/pending.c',
    'random/plan.c',
    'random/rails.c',
    'random/rest.c',
    'random/routes.c',
    'random/run.c',
    'random/target.c',
    'random/tcp.c',
    'random/topology.c',
    'random/workload.c',
  ),
  dependencies: [sim_dep, sim_services_dep],
)
# In parts, so that no CPU stands idle while the tests that run alone wait for these.
foreach first : ['1', '501', '1001', '1501']
  test(
    'sim-seeds-' + first,
    ulnet_sim,
    args: ['--seed', first, '--count', '500'],
    protocol: 'tap',
    suite: ['sim', 'seeds'],
    timeout: 600,
  )
endforeach
foreach kind : ['rails', 'routes']
  test('sim-' + kind, ulnet_sim, args: ['--kind', kind, '--count', '400'], protocol: 'tap', suite: ['sim', 'seeds'], timeout: 600)
  test('sim-replay-' + kind, ulnet_sim, args: ['--kind', kind, '--count', '20', '--twice'], protocol: 'tap', suite: 'sim', timeout: 120)
endforeach
# A request arrives just before its sender's two NIDs are joined.
test('sim-rails-join', ulnet_sim, args: ['--kind', 'rails', '--seed', '27834'], protocol: 'tap', suite: 'sim')
test('sim-replay', ulnet_sim, args: ['--seed', '5001', '--count', '40', '--twice'], protocol: 'tap', suite: 'sim', timeout: 120)
test('sim-fabric', executable('sim-fabric', 'fabric_test.c', dependencies: sim_dep), protocol: 'tap', suite: 'sim')
test('sim-sockets', executable('sim-sockets', 'sockets_test.c', dependencies: sim_dep), protocol: 'tap', suite: 'sim')
sim_conformance = executable('sim-conformance', 'conformance.c', dependencies: [conformance_dep, sim_dep])
test('conformance-sim', sim_conformance, protocol: 'tap', suite: 'sim', timeout: 120)
test('conformance-sim-at-once', sim_conformance, args: ['--at-once'], protocol: 'tap', suite: 'sim', timeout: 120)
