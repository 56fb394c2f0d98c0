# SPDX-License-Identifier: BSD-3-Clause
if not get_option('fuzz')
  subdir_done()
endif

# A second build of the code that faces peers, with libFuzzer's counters. It is linked ahead of
# libulnet, so the other tests do not pay for them.
fs = import('fs')
fuzzed_sources = []
foreach source : lib_sources
  if fs.name(fs.parent(source)) in ['lnet', 'mem', 'o2ib', 'peers', 'routing', 'shm']
    fuzzed_sources += source
  endif
endforeach
libfuzzed = static_library(
  'ulnet-fuzzed',
  fuzzed_sources,
  c_args: ['-fsanitize=fuzzer-no-link'],
  include_directories: private_includes,
  dependencies: lib_deps,
)
fuzz_dep = declare_dependency(
  compile_args: ['-fsanitize=fuzzer-no-link'],
  link_args: ['-fsanitize=fuzzer'],
  link_whole: libfuzzed,
)

victim_dep = declare_dependency(
  link_with: static_library('fuzz-victim', 'victim.c', dependencies: sim_dep),
  dependencies: sim_dep,
)

# The name, the sources, and the inputs of the short run.
foreach target : [
  ['connparams', ['connparams.c'], victim_dep, 1500],
  ['discovery', ['discovery.c'], [victim_dep, peers_rig], 600],
  ['stream', ['stream.c', 'stream_seeds.c'], victim_dep, 1500],
  ['ping', ['ping.c'], ulnet_private_dep, 100000],
  ['router', ['router.c', '../unit/routing/site.c'], victim_dep, 300],
  ['shm-ring', ['shm_ring.c'], ulnet_private_dep, 1500],
]
  test(
    'fuzz-' + target[0],
    find_program('run'),
    args: [
      executable('fuzz-' + target[0], target[1], dependencies: [fuzz_dep, target[2]]),
      '-seed=1',
      '-runs=@0@'.format(target[3]),
    ],
    protocol: 'tap',
    suite: 'fuzz',
    timeout: 180,
  )
endforeach

# It brings its own stand-in for the rest of the library.
fuzz_selftest = executable(
  'fuzz-selftest',
  ['selftest.c', selftest_sources],
  c_args: ['-fsanitize=fuzzer-no-link', '-DUL_ST_MAX_CALLS=8U'],
  link_args: ['-fsanitize=fuzzer'],
  include_directories: private_includes,
)
test('fuzz-selftest', find_program('run'), args: [fuzz_selftest, '-seed=1', '-runs=1500'], protocol: 'tap', suite: 'fuzz', timeout: 180)

foreach name, sources : {'config': config_sources, 'control': rpc_sources}
  fuzzer = executable(
    'fuzz-' + name,
    [name + '.c', sources],
    c_args: ['-fsanitize=fuzzer-no-link'],
    link_args: ['-fsanitize=fuzzer'],
    dependencies: ulnet_private_dep,
  )
  test('fuzz-' + name, find_program('run'), args: [fuzzer, '-seed=1', '-runs=10000'], protocol: 'tap', suite: 'fuzz', timeout: 180)
endforeach

fuzz_commands = executable(
  'fuzz-commands',
  ['commands.c', command_sources, config_sources],
  c_args: ['-fsanitize=fuzzer-no-link'],
  link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=getaddrinfo,--wrap=ul_inet_list_both'],
  dependencies: sim_dep,
)
test('fuzz-commands', find_program('run'), args: [fuzz_commands, '-seed=1', '-runs=1000'], protocol: 'tap', suite: 'fuzz', timeout: 180)

fuzz_tcp = executable(
  'fuzz-tcp',
  ['tcp.c', 'tcp_victim.c', tcp_sources],
  dependencies: [fuzz_dep, victim_dep],
)
test('fuzz-tcp', find_program('run'), args: [fuzz_tcp, '-seed=1', '-runs=1000'], protocol: 'tap', suite: 'fuzz', timeout: 180)
