# SPDX-License-Identifier: BSD-3-Clause
instructions = executable('instructions', 'instructions.c', dependencies: ulnet_dep)
rail_instructions = executable('rail-instructions', 'rail_instructions.c', dependencies: ulnet_dep)

# The recorded counts are those of one compiler, with the options of a release.
if (
  cc.get_id() == 'gcc'
  and cc.version().startswith('12.')
  and host_machine.cpu_family() == 'x86_64'
  and get_option('optimization') == '3'
  and get_option('b_ndebug') != 'false'
  and get_option('b_sanitize') == 'none'
)
  test('instructions', find_program('count-instructions'), args: instructions, protocol: 'tap', suite: 'unit', timeout: 120)
endif

# bench.py links this library with work_ucx.c, for whichever UCX it is pointed to.
work = static_library('work', 'work.c')
# Shared, so that bench.py can run a program on another build's library.
bench_shared_dep = declare_dependency(link_with: libulnet_shared, include_directories: public_includes)

alias_target(
  'bench-tools',
  instructions,
  rail_instructions,
  executable('idle-peers', 'idle_peers.c', dependencies: ulnet_private_dep),
  executable('slow-registration', 'slow_registration.c', dependencies: ulnet_private_dep),
  shared_module(
    'reactor-holds',
    'reactor_holds.c',
    name_prefix: '',
    include_directories: public_includes,
    dependencies: [dependency('dl'), dependency('threads')],
  ),
  executable('volume-load', 'volume_load.c', dependencies: bench_shared_dep),
  executable('work-ulnet', 'work_ulnet.c', link_with: work, dependencies: bench_shared_dep),
)
