# SPDX-License-Identifier: BSD-3-Clause
if not libmlx5.found()
  subdir_done()
endif

# Whole, because only shared libraries call its stand-ins for the C library.
card_dep = declare_dependency(
  link_whole: static_library(
    'ulnet-card',
    files('card/card.c', 'card/cm.c', 'card/dma.c', 'card/host.c', 'card/kernel.c', 'card/keys.c'),
    files('card/profile.c', 'card/queue_commands.c', 'card/queues.c'),
    files('twin.c'),
    dependencies: test_dep,
  ),
  link_args: [
    '-Wl,--wrap=ibv_open_device,--wrap=ibv_create_qp,--wrap=ibv_reg_mr_iova2',
    '-Wl,--wrap=ibv_modify_qp,--wrap=mlx5dv_is_supported',
  ],
  dependencies: devices_dep,
)
card_profiles = ['bnxt_re', 'irdma', 'cxgb4', 'siw']

mlx5_conformance = executable('mlx5-conformance', 'conformance.c', dependencies: [card_dep, conformance_dep])
foreach kind : ['verbs', 'verbs-no-srq', 'mlx5', 'mlx5-small', 'mlx5-no-devx'] + card_profiles
  test('conformance-' + kind, mlx5_conformance, args: kind, protocol: 'tap', suite: 'unit', timeout: 120)
endforeach

foreach name : ['driver', 'oracle', 'settings', 'receives']
  program = executable('mlx5-' + name, name + '.c', dependencies: card_dep)
  test('mlx5-' + name, program, protocol: 'tap', suite: 'unit', timeout: 180)
endforeach

mlx5_engine = executable('mlx5-engine', 'engine.c', 'transfer.c', dependencies: card_dep)
test('mlx5-engine', mlx5_engine, protocol: 'tap', suite: 'e2e', timeout: 300)

mlx5_self_test = executable('mlx5-self-test', 'self_test.c', 'transfer.c', dependencies: card_dep)
test('mlx5-self-test', mlx5_self_test, protocol: 'tap', suite: 'e2e', timeout: 300)

ulnetctl_on_card = executable(
  'ulnetctl-on-card',
  'ulnetctl_card.c',
  objects: ulnetctl.extract_all_objects(recursive: false),
  dependencies: [card_dep, app_dep, dependency('jansson')],
)
test('mlx5-check', files('check.sh')[0], args: [ulnetctl_on_card, ulnetctl], protocol: 'tap', suite: 'e2e', timeout: 120)

mlx5_family = executable('mlx5-family', 'family.c', 'transfer.c', dependencies: card_dep)
foreach profile : card_profiles
  test('family-' + profile, mlx5_family, args: profile, protocol: 'tap', suite: 'e2e', timeout: 300)
endforeach

if get_option('b_sanitize') == 'none'
  test('mlx5-arm64', files('arm64.sh')[0], protocol: 'tap', suite: 'unit', timeout: 120)
endif

benchmark(
  'mlx5-instructions',
  files('instructions.sh')[0],
  args: executable('mlx5-instructions', 'instructions.c', dependencies: card_dep),
  timeout: 300,
)
