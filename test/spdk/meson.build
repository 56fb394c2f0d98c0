# SPDX-License-Identifier: BSD-3-Clause
# Without SPDK the script gets no module, and says that it is skipped. SPDK's own programs cannot
# load a sanitized module.
spdk_test_module = with_spdk and not e2e_sanitized ? [ulnet_spdk.get_shared_lib()] : []
test(
  'spdk',
  find_program('spdk.sh'),
  args: [ulnet_target, ulnetctl, nbdkit_plugin, spdk_test_module],
  suite: 'e2e',
  kwargs: e2e + {'timeout': 600},
)
