# SPDX-License-Identifier: BSD-3-Clause
example_hello = executable('hello', 'hello.c', dependencies: ulnet_dep)
example_client = executable('ramdisk_client', 'ramdisk_client.c', dependencies: ulnet_dep)
example_target = executable('ramdisk_target', 'ramdisk_target.c', dependencies: [ulnet_dep, dpdk_headers])
example_ramdisk = executable('ramdisk_volume', 'ramdisk_volume.c', dependencies: ulnet_dep)
