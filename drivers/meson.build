# SPDX-License-Identifier: BSD-3-Clause
subdir('shm')
subdir('verbs')
