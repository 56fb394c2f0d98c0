# SPDX-License-Identifier: BSD-3-Clause
subdir('runtime')
subdir('mem')
subdir('shm')
subdir('lnet')
subdir('link')
subdir('engine')
subdir('request')
subdir('volume')
subdir('selftest')
subdir('config')

test('check-layers', find_program('layers.sh'), protocol: 'tap', suite: 'unit')
test('expected-skips', find_program('skips.sh'), protocol: 'tap', suite: 'unit')
