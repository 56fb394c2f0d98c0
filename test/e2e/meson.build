# SPDX-License-Identifier: BSD-3-Clause
e2e_sanitized = get_option('b_sanitize') != 'none'
# The suite dpdk has the tests that DPDK's release can affect. CI repeats it on a newer one.
e2e = {'protocol': 'tap', 'is_parallel': false, 'timeout': 180}

# ulnet-perf, from the outside.
damaged_perf = executable(
  'damaged-perf',
  'damage.c',
  objects: ulnet_perf.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=ulnet_put,--wrap=ulnet_get,--wrap=ulnet_call_start,--wrap=ulnet_volume_submit',
  dependencies: perf_deps,
)
rogue = executable('rogue', 'rogue.c', objects: ulnet_perf.extract_objects('perf/protocol.c'), dependencies: app_dep)

foreach name, helpers : {
  'usage': [],
  'output': [damaged_perf, example_hello],
  'verify': [],
  'memory': [],
  'cores': [],
  'tcp': [ulnet_target],
  'loads': [ulnet_target],
  'server': [rogue],
}
  test(
    'perf-' + name,
    find_program(name + '.sh'),
    args: [ulnet_perf, helpers],
    suite: ['e2e', {'cores': 'threads', 'usage': 'dpdk'}.get(name, [])],
    kwargs: e2e,
  )
endforeach

test(
  'perf-histogram',
  executable(
    'histogram',
    'histogram.c',
    objects: ulnet_perf.extract_objects('perf/histogram.c'),
    dependencies: [test_dep, app_dep],
  ),
  protocol: 'tap',
  suite: 'unit',
)

# The library, against a second process.
load_dep = declare_dependency(link_with: static_library('load', 'load.c', dependencies: test_dep), dependencies: test_dep)
load_peer = executable('load-peer', 'load_peer.c', dependencies: load_dep)
e2e_programs = {'eal': [], 'faults': [], 'threads': []}
if not e2e_sanitized
  e2e_programs += {'steady': ['watch.c']}
endif

foreach name, sources : e2e_programs
  test(
    'engine-' + name,
    executable(name, name + '.c', sources, c_args: e2e_sanitized ? ['-DSANITIZED'] : [], dependencies: load_dep),
    env: {'LOAD_PEER': load_peer.full_path()},
    depends: load_peer,
    suite: ['e2e', {'threads': 'threads', 'eal': 'dpdk'}.get(name, [])],
    kwargs: e2e,
  )
endforeach

# ulnetctl, telemetry and --config.
foreach name, script : {'ctl': 'ctl.sh', 'ctl-change': 'ctl_change.sh', 'ctl-config': 'ctl_config.sh'}
  test(name, find_program(script), args: [ulnet_perf, ulnetctl, ulnetd], depends: ulnet_target, suite: ['e2e', 'dpdk'], kwargs: e2e)
endforeach
test('ctl-engine', executable('ctl-engine', 'ctl_engine.c', dependencies: test_dep), suite: ['e2e', 'threads'], kwargs: e2e)
test(
  'ctl-socket',
  executable('ctl-socket', 'ctl_socket.c', dependencies: test_dep),
  suite: ['e2e', 'threads', 'dpdk'],
  kwargs: e2e,
)
