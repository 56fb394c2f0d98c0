# SPDX-License-Identifier: BSD-3-Clause
mlx5_option = get_option('mlx5').require(
  host_machine.cpu_family() in ['x86_64', 'aarch64'],
  error_message: 'the mlx5 driver has barriers for x86-64 and arm64 only',
)
# That of rdma-core 44, which the driver is checked against.
libmlx5 = dependency('libmlx5', version: '>=1.24.44', required: mlx5_option)

if libmlx5.found()
  lib_sources += files('driver.c', 'keys.c', 'poll.c', 'post.c', 'setup.c', 'tuples.c', 'umr.c')
  lib_system_deps += libmlx5
else
  lib_sources += files('absent.c')
endif
