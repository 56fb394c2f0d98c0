# SPDX-License-Identifier: BSD-3-Clause
volume_writer = executable('writer', 'writer.c', link_args: '-Wl,--wrap=send,--wrap=sendmsg', dependencies: app_dep)
volume_commands = executable('commands', 'commands.c', dependencies: app_dep)

test('volume-target', find_program('target.sh'), args: [ulnet_target, volume_writer], suite: 'e2e', kwargs: e2e)
test(
  'volume-storage',
  find_program('storage.sh'),
  args: [ulnet_target, volume_commands, hosts_deny, example_ramdisk],
  suite: 'e2e',
  kwargs: e2e,
)

test(
  'volume-operate',
  find_program('operate.sh'),
  args: [ulnet_target, ulnetctl, ulnetd, volume_writer, volume_commands],
  suite: 'e2e',
  kwargs: e2e + {'is_parallel': true},  # it mostly waits, for locks and syncs
)

# Debian's nbdkit cannot load a sanitized plugin.
if not e2e_sanitized
  test('volume-nbd', find_program('nbd.sh'), args: [ulnet_target, nbdkit_plugin], suite: 'e2e', kwargs: e2e)
  test('volume-ipv6', find_program('ipv6.sh'), args: [ulnet_target, nbdkit_plugin, ulnet_perf, ulnetctl], suite: 'e2e', kwargs: e2e)
  test('volume-rails', find_program('rails.sh'), args: [ulnet_target, nbdkit_plugin, 'two-subnets'], depends: ulnetctl, suite: 'e2e', kwargs: e2e)
endif
