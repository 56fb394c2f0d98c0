# SPDX-License-Identifier: BSD-3-Clause
subdir('mem')
subdir('shm')
subdir('o2ib')
subdir('tcp')
subdir('lnet')
subdir('engine')
subdir('selftest')
subdir('config')
