# SPDX-License-Identifier: BSD-3-Clause
reference = executable('reference', 'reference.c', dependencies: ulnet_private_dep)
test('reference', find_program('check-reference'), args: reference, protocol: 'tap', suite: 'unit')
subdir('bench')
