# SPDX-License-Identifier: BSD-3-Clause
with_spdk = false
spdk_deps = []
foreach name : ['spdk_bdev', 'spdk_init']
  spdk_deps += dependency(name, required: get_option('spdk'), include_type: 'system')
  if not spdk_deps[-1].found()
    subdir_done()
  endif
endforeach

with_spdk = true

# The shared library is for an SPDK built --with-shared, and the archive for a static one. Each
# registers itself from constructors, and exports nothing.
ulnet_spdk = both_libraries(
  'ulnet_spdk',
  files(
    'backend.c',
    'bdev.c',
    'bdev_io.c',
    'initiator.c',
    'module.c',
    'node.c',
    'rpc.c',
    'run.c',
    'target.c',
    'target_volume.c',
    'worker.c',
  ),
  include_directories: public_includes,
  link_with: libulnet_shared,
  dependencies: [spdk_deps, dpdk_headers, dpdk_shared, dependency('threads')],
  gnu_symbol_visibility: 'hidden',
  # As in SPDK's own libraries, the application supplies spdk_env_*().
  override_options: ['b_lundef=false'],
  install: true,
  install_rpath: '$ORIGIN',
)

install_data('ulnet_rpc.py', install_dir: get_option('datadir') / 'ulnet' / 'spdk')
