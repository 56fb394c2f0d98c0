# SPDX-License-Identifier: BSD-3-Clause
subdir('mem')
subdir('shm')
